package files

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

func drain(r *LogReader) (lines []string) {
	for line, found := r.Line(); found; line, found = r.Line() {
		lines = append(lines, line)
	}
	return lines
}

func TestAReaderGoesOnWhereItWas(t *testing.T) {
	path := filepath.Join(t.TempDir(), "logs", "a.log")
	r := OpenLog(path)
	defer r.Close()
	fixture.Equal(t, drain(r), nil)

	w := AppendLog(path)
	defer w.Close()
	fmt.Fprint(w, "one\ntw")
	fixture.Equal(t, drain(r), []string{"one"})
	fmt.Fprint(w, "o\n")
	fixture.Equal(t, drain(r), []string{"two"})
}

func TestALogIsPrivateAndBoundedAndLosesNoLineToItsFollower(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.log")
	w, follower := AppendLog(path), OpenLog(path)
	defer w.Close()
	defer follower.Close()

	// The follower is behind by some lines each time that the writer begins a new file.
	const count = 3*LogMegabytes + 5
	padding, followed := strings.Repeat(" ", 1<<20-10), 0
	for i := range count {
		if fmt.Fprintf(w, "%02d%s\n", i, padding); i%4 != 2 {
			continue
		}
		for _, line := range drain(follower) {
			fixture.Equal(t, line[:2], fmt.Sprintf("%02d", followed))
			followed++
		}
	}
	fixture.Equal(t, followed, count)

	fixture.Eventually(t, "the oldest files are deleted", func() bool {
		entries, _ := os.ReadDir(filepath.Dir(path))
		return len(entries) == 1+LogBackups
	})
	info, err := os.Stat(path)
	fixture.Check(t, err)
	fixture.Equal(t, info.Mode().Perm(), 0o600)

	late := OpenLog(path)
	defer late.Close()
	lines := drain(late)
	fixture.Equal(t, []string{lines[0][:2], lines[len(lines)-1][:2]}, []string{"20", "34"})
}

func TestAFollowerThatIsAWholeFileBehindReadsTheBackup(t *testing.T) {
	dir := t.TempDir()
	fixture.Write(t, dir+"/a.log", "one\n")
	follower := OpenLog(dir + "/a.log")
	defer follower.Close()
	fixture.Equal(t, drain(follower), []string{"one"})

	for i, text := range []string{"two\n", "three\n"} {
		fixture.Check(t, os.Rename(dir+"/a.log", fmt.Sprintf("%s/a-%d.log", dir, i)))
		fixture.Write(t, dir+"/a.log", text)
	}
	fixture.Equal(t, drain(follower), []string{"two", "three"})
}
