package loop

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/digest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

// sleeperIn returns the ID of a process that runs in a folder until the test ends. All have the same command line.
func sleeperIn(t *testing.T, l Loop) int {
	cmd := exec.Command("sleep", "600")
	cmd.Dir = string(l.Dir)
	fixture.Check(t, cmd.Start())
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	fixture.Eventually(t, "it has its command line", func() bool { return len(commandLine(cmd.Process.Pid)) == 2 })
	return cmd.Process.Pid
}

// ignoresStranger checks that a loop's record does not take another process for its Tilt, which reserved port 31800.
func ignoresStranger(t *testing.T, l Loop, stranger int) {
	t.Helper()
	_, isRunning := l.Running()
	fixture.Equal(t, isRunning, false)

	_, err := newFolder(t, "third").Reserve(t.Context(), PortRequest{For: "debug", First: 31800, Count: 1})
	fixture.Check(t, err)
	fixture.Check(t, l.Record().Owner().End(t.Context(), "the loop"))
	fixture.Equal(t, ProcessOf(stranger).Alive(), true)
}

func TestALaterProcessWithTheSameIDAndCommandIsAnother(t *testing.T) {
	fixture.OwnState(t)
	l := newFolder(t, "repo")
	first := ProcessOf(sleeperIn(t, l))
	time.Sleep(30 * time.Millisecond) // Linux counts a start time in hundredths of a second.

	// A test cannot make the system give an ID out again, so the record gets the later process's.
	later := sleeperIn(t, l)
	first.PID = later
	fixture.Check(t, l.Join(t.Context(), Tilt{Process: first, Port: 31800}, "mine", ""))
	ignoresStranger(t, l, later)
}

func TestARecordWithNoStartTimeNamesOnlyAProcessInItsFolder(t *testing.T) {
	fixture.OwnState(t)
	l := newFolder(t, "repo")
	store := func(pid int) {
		fixture.Write(t, l.path(recordFile), fmt.Sprintf(`{"dir": %q, "tilt": {"pid": %d, "command": %q, "port": 31800}}`,
			l.Dir, pid, digest.Of([]string{"sleep", "600"})))
	}

	stranger := sleeperIn(t, newFolder(t, "other"))
	store(stranger)
	ignoresStranger(t, l, stranger)

	t.Log("A loop that was started before the upgrade still runs, loads and stops")
	own := sleeperIn(t, l)
	store(own)
	_, isRunning := l.Running()
	fixture.Equal(t, isRunning, true)
	fixture.Check(t, l.Join(t.Context(), Tilt{Process: ProcessOf(own)}, "mine", ""))
	fixture.Check(t, l.Record().Owner().End(t.Context(), "the loop"))
	fixture.Equal(t, ProcessOf(own).Alive(), false)
}

func TestAProcessStaysTheSameWhenAWrapperBecomesTheProgram(t *testing.T) {
	cmd := exec.Command("sh", "-c", "read -r line; exec sleep 600")
	input, err := cmd.StdinPipe()
	fixture.Check(t, err)
	fixture.Check(t, cmd.Start())
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })

	wrapper := ProcessOf(cmd.Process.Pid)
	fixture.Check(t, input.Close())
	fixture.Eventually(t, "it is the program", func() bool { return len(commandLine(wrapper.PID)) == 2 })
	fixture.Equal(t, wrapper.Alive(), true)
}

func TestAProcessOfAnEarlierBootHasEnded(t *testing.T) {
	boot, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil {
		t.Skip("only Linux counts a start time from the boot")
	}
	fixture.OwnState(t)
	l := newFolder(t, "repo")
	pid := sleeperIn(t, l)
	fixture.Check(t, files.WriteJSON(l.path(recordFile), Record{Dir: l.Dir, Tilt: Tilt{Process: ProcessOf(pid), Port: 31800}}, files.Private))
	fixture.Replace(t, l.path(recordFile), strings.TrimSpace(string(boot)), "00000000-0000-4000-8000-000000000000")
	ignoresStranger(t, l, pid)
}

func TestASuspendedProcessIsEnded(t *testing.T) {
	for name, test := range map[string]struct{ script, end string }{
		"it cleans up":          {`trap 'exit 3' TERM; kill -STOP 0; while :; do sleep 0.1; done`, "exit status 3"},
		"it is suspended again": {`trap '' TERM; while :; do kill -STOP 0; done`, "signal: killed"},
	} {
		t.Run(name, func(t *testing.T) {
			cmd := exec.Command("sh", "-c", test.script)
			cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
			fixture.Check(t, cmd.Start())
			t.Cleanup(func() { _ = cmd.Process.Kill() })
			job, ended := ProcessOf(cmd.Process.Pid), make(chan error, 1)
			go func() { ended <- cmd.Wait() }()
			fixture.Eventually(t, "it is suspended", job.IsSuspended)

			ctx, cancel := context.WithTimeout(t.Context(), fixture.Patience())
			defer cancel()
			fixture.Check(t, job.End(ctx, "the loop"))
			fixture.Fails(t, <-ended, test.end)
		})
	}
}
