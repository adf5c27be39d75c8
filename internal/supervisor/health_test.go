package supervisor

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"runtime"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

// startSleeper starts a controller that does nothing, and shortens the times after which a failure counts as lasting.
func startSleeper(t *testing.T, config Config) *Process {
	usualHung, usualRegistration := hungAfter, registrationTime
	t.Cleanup(func() { hungAfter, registrationTime = usualHung, usualRegistration })
	hungAfter, registrationTime = 50*time.Millisecond, 50*time.Millisecond

	config.Binary, config.Args, config.Log = "sleep", []string{"600"}, io.Discard
	process, err := Start(config)
	fixture.Check(t, err)
	t.Cleanup(func() { process.Stop(syscall.SIGKILL) })
	fixture.Check(t, process.WaitReady(t.Context()))
	return process
}

// awaitLasting returns the error of a process's health once that is a lasting one.
func awaitLasting(t *testing.T, process *Process) (err error) {
	fixture.Eventually(t, "the failure is lasting", func() bool {
		_, err = process.Health(t.Context())
		return errors.As(err, new(LastingError))
	})
	return err
}

func TestAControllerThatStopsAnsweringHasFailedUnlessADebuggerHoldsIt(t *testing.T) {
	var isHung atomic.Bool
	process := startSleeper(t, Config{Check: func(context.Context, int) error {
		if isHung.Load() {
			return errors.New("no answer")
		}
		return nil
	}})
	isHung.Store(true)
	fixture.Fails(t, awaitLasting(t, process), "has not answered for", "no answer")

	process.setTarget(target{held: "stopped at main.go:3"})
	paused, err := process.Health(t.Context())
	fixture.Check(t, err)
	fixture.Equal(t, paused, "stopped at main.go:3")

	// The time starts anew when the debugger lets go.
	process.setTarget(target{})
	_, err = process.Health(t.Context())
	fixture.Equal(t, err.Error(), "no answer")

	isHung.Store(false)
	_, err = process.Health(t.Context())
	fixture.Check(t, err)
}

func TestASuspendedControllerWithNoHealthCheckIsNotReady(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux tells")
	}
	process := startSleeper(t, Config{})
	process.Signal(syscall.SIGSTOP)
	fixture.Fails(t, awaitLasting(t, process), fmt.Sprint("kill -CONT ", process.pid()))
}

func TestEachWebhookPathIsAskedUntilItHasAnswered(t *testing.T) {
	var calls atomic.Int32
	paths := http.NewServeMux()
	paths.HandleFunc("/served", func(w http.ResponseWriter, _ *http.Request) {
		calls.Add(1)
		w.WriteHeader(http.StatusBadRequest)
	})
	paths.HandleFunc("/panics", func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	server := httptest.NewTLSServer(paths)
	defer server.Close()

	port := func() int { return server.Listener.Addr().(*net.TCPAddr).Port }
	process := startSleeper(t, Config{Webhooks: Webhooks{Paths: []string{"/panics", "/served", "/mistyped"}, Port: port}})
	fixture.Fails(t, awaitLasting(t, process), "answers 404 for /mistyped, which")

	paths.HandleFunc("/mistyped", func(http.ResponseWriter, *http.Request) {})
	_, err := process.Health(t.Context())
	fixture.Check(t, err)
	fixture.Equal(t, calls.Load(), 1)
}
