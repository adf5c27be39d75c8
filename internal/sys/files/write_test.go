package files

import (
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

// A limit on file size makes a write stop halfway, as a full disk does.
func TestAFailedWriteLeavesTheOldFileWhole(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	fixture.Check(t, Write(path, []byte("old"), Private))

	signal.Ignore(syscall.SIGXFSZ)
	var limit syscall.Rlimit
	fixture.Check(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit))
	fixture.Check(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 1 << 20, Max: limit.Max}))
	err := Write(path, []byte(strings.Repeat("new", 1<<20)), Private)
	fixture.Check(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit))

	fixture.Fails(t, err, "writing "+path)
	fixture.Equal(t, fixture.Read(t, path), "old")
	entries, err := os.ReadDir(filepath.Dir(path))
	fixture.Check(t, err)
	fixture.Equal(t, len(entries), 1)
}

func TestOnlyTheTemporaryFileOfAnEndedProcessIsAbandoned(t *testing.T) {
	ended := exec.Command("sh", "-c", ":")
	fixture.Check(t, ended.Run())

	fixture.Equal(t, IsAbandoned(fmt.Sprintf(tempName, ended.Process.Pid)+"1"), true)
	fixture.Equal(t, IsAbandoned(fmt.Sprintf(tempName, os.Getpid())+"1"), false)
	fixture.Equal(t, IsAbandoned("a.provider.yaml"), false)
}
