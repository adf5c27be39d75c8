package embedded

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

// startScript starts a shell script as one of a cluster's programs.
func startScript(t *testing.T, script string) *process {
	p := &process{name: apiServer, dir: filepath.Join(t.TempDir(), "cluster")}
	fixture.Check(t, os.Mkdir(p.dir, 0o700))
	fixture.Check(t, p.start("sh", []string{"-c", script}))
	t.Cleanup(func() { fixture.Check(t, p.stop()) })
	return p
}

func TestAProgramsLogIsBoundedAndKeepsItsLastWords(t *testing.T) {
	p := startScript(t, `until [ -e go ]; do sleep 0.01; done
yes "the conversion webhook is down" | head -c 55000000 >&2; echo "its last words"`)

	t.Log("The cluster's folder may be renamed while it runs")
	before := p.dir
	p.dir += "-moved"
	fixture.Check(t, os.Rename(before, p.dir))
	fixture.Write(t, filepath.Join(p.dir, "go"), "")
	fixture.Eventually(t, "it has ended", p.hasCrashed)
	fixture.Fails(t, p.endError(), "webhook is down", "its last words")

	// The oldest file is deleted in the background, which the writer's end may cut short.
	logs, err := filepath.Glob(filepath.Join(p.dir, "*.log"))
	fixture.Check(t, err)
	fixture.Equal(t, len(logs) <= 2+files.LogBackups, true)
	for _, path := range logs {
		info, err := os.Stat(path)
		fixture.Check(t, err)
		fixture.Equal(t, info.Size() <= files.LogMegabytes*files.MiB, true)
		fixture.Equal(t, info.Mode().Perm(), files.Private)
	}
}

func TestAnotherProcessWithAProgramsIDIsNotSignalled(t *testing.T) {
	// A wrapper's child keeps the lock after the wrapper has ended.
	p := startScript(t, `(until [ -e go ]; do sleep 0.01; done) & echo $$ >wrapper.new; mv wrapper.new wrapper`)
	fixture.Eventually(t, "the wrapper has run", func() bool { return os.Rename(p.dir+"/wrapper", p.dir+"/../wrapper") == nil })
	time.Sleep(30 * time.Millisecond) // Linux counts a start time in hundredths of a second.

	// A test cannot make the system give an ID out again, so the files get the later process's.
	stranger := exec.Command("sleep", "600")
	fixture.Check(t, stranger.Start())
	wrapper := strings.TrimSpace(fixture.Read(t, p.dir+"/../wrapper"))
	stored, err := filepath.Glob(filepath.Join(p.dir, apiServer+".*"))
	fixture.Check(t, err)
	for _, path := range stored {
		fixture.Write(t, path, strings.Replace(fixture.Read(t, path), wrapper, fmt.Sprint(stranger.Process.Pid), 1))
	}

	fixture.Fails(t, p.stop(), "does not end")

	t.Log("Nor is it if no start time was stored")
	fixture.Check(t, os.Remove(p.startedFile()))
	p.signal(syscall.SIGKILL)

	fixture.Write(t, filepath.Join(p.dir, "go"), "")
	fixture.Check(t, stranger.Process.Signal(syscall.SIGUSR1))
	fixture.Fails(t, stranger.Wait(), "user defined signal 1")
}

func TestAProgramWithNoStoredStartTimeIsStopped(t *testing.T) {
	p := startScript(t, "exec sleep 600")
	fixture.Check(t, os.Remove(p.startedFile()))
	fixture.Check(t, p.stop())
	fixture.Equal(t, p.running(), false)
}

func TestAProgramsOutputIsReadOnWhileTheDiskIsFull(t *testing.T) {
	full, err := os.Open(os.DevNull) // Each write fails, since it is open for reading.
	fixture.Check(t, err)
	defer full.Close()
	output := strings.NewReader(strings.Repeat("a line\n", 100_000))
	copyLog(full, output)
	fixture.Equal(t, output.Len(), 0)
}
