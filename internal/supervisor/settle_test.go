package supervisor

import (
	"io"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

func TestAControllerWithNoProbeIsReadyOnceItWaitsForSomething(t *testing.T) {
	const busyUntilSignalled = `trap 'exec sleep 600' USR1; echo started; while :; do :; done`
	process, err := Start(Config{Binary: "sh", Args: []string{"-c", busyUntilSignalled}, Log: io.Discard})
	fixture.Check(t, err)
	defer process.Stop(syscall.SIGKILL)
	fixture.Eventually(t, "it has started", func() bool { return process.Tail() != "" })

	// Only Linux tells what a process does.
	process.runsSince = time.Now().Add(-2 * settleTime)
	fixture.Equal(t, process.settles(), runtime.GOOS != "linux")

	process.Signal(syscall.SIGUSR1)
	fixture.Check(t, process.WaitReady(t.Context()))
}
