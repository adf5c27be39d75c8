package command

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/pkg/errors"
)

// interruption is the cause of a context that a signal has ended.
type interruption struct{ signal os.Signal }

func (i interruption) Error() string { return i.signal.String() }

// UntilSignal returns a context that ends at Ctrl-C, SIGTERM or a hang-up. A second signal ends the process at once.
func UntilSignal(ctx context.Context) context.Context {
	ctx, cancel := context.WithCancelCause(ctx)
	received := make(chan os.Signal, 1)
	signal.Notify(received, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	go func() {
		cause := interruption{<-received}
		signal.Stop(received)
		cancel(cause)
	}()
	return ctx
}

// Signal returns the signal that has ended a context, or SIGTERM if something else has.
func Signal(ctx context.Context) os.Signal {
	cause := interruption{syscall.SIGTERM}
	errors.As(context.Cause(ctx), &cause)
	return cause.signal
}
