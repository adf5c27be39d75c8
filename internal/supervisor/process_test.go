package supervisor

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

// holdPipe is a controller with a child. Both hold the pipe that they are given open until they end.
const holdPipe = `exec 3>"$0"; sleep 600 & echo started >&3; wait`

func TestMain(m *testing.M) {
	if pipe := os.Getenv("SUPERVISE_WITH_PIPE"); pipe != "" {
		process, err := Start(Config{Binary: "sh", Args: []string{"-c", holdPipe, pipe}, Log: io.Discard})
		if err == nil {
			fmt.Println()
			<-process.Ended()
		}
		return
	}
	m.Run()
}

func TestAKilledSupervisorLeavesNoOrphan(t *testing.T) {
	pipe := t.TempDir() + "/pipe"
	fixture.Check(t, syscall.Mkfifo(pipe, 0o600))
	supervisor := exec.Command(os.Args[0])
	supervisor.Env = append(os.Environ(), "SUPERVISE_WITH_PIPE="+pipe)
	output, err := supervisor.StdoutPipe()
	fixture.Check(t, err)
	fixture.Check(t, supervisor.Start())
	reader, err := os.Open(pipe)
	fixture.Check(t, err)
	defer reader.Close()
	_, err = io.ReadFull(reader, make([]byte, len("started\n")))
	fixture.Check(t, err)

	// The controller can get this far before Start has returned.
	_, err = output.Read(make([]byte, 1))
	fixture.Check(t, err)
	fixture.Check(t, supervisor.Process.Kill())
	fixture.Fails(t, supervisor.Wait(), "killed")
	closed := make(chan error, 1)
	go func() {
		_, err := io.ReadAll(reader)
		closed <- err
	}()
	fixture.Eventually(t, "the controller and its child have ended", func() bool { return len(closed) > 0 })
}

func TestTheWatchdogSparesTheGroupOfAnEarlierTarget(t *testing.T) {
	watchdog := startGroupWatchdog()
	var groups [3]*exec.Cmd
	for i := range groups {
		groups[i] = exec.CommandContext(t.Context(), "sleep", "600")
		groups[i].SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		fixture.Check(t, groups[i].Start())
		guardGroups(watchdog, groups[0].Process.Pid, groups[i].Process.Pid)
	}
	delve, reused, target := groups[0], groups[1], groups[2]
	watchdog.Fire()
	fixture.Fails(t, delve.Wait(), "killed")
	fixture.Fails(t, target.Wait(), "killed")
	fixture.Check(t, reused.Process.Signal(syscall.SIGTERM))
	fixture.Fails(t, reused.Wait(), "terminated")
}

func TestACrashEndsTheWaitWithItsStatusAndLog(t *testing.T) {
	process, err := Start(Config{Binary: "sh", Args: []string{"-c", "echo oops >&2; exit 3"}, Log: io.Discard, ReadyURLs: []string{"http://127.0.0.1:1/"}})
	fixture.Check(t, err)
	defer process.Stop(syscall.SIGTERM)
	fixture.Fails(t, process.WaitReady(context.Background()), "exit status 3")
	fixture.Equal(t, strings.TrimSpace(process.Tail()), "oops")
}
