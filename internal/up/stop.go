package up

import (
	"context"
	stderrors "errors"
	"fmt"
	"io"
	"time"

	"github.com/tilt-prepare/tilt-prepare/internal/cluster/embedded"
	"github.com/tilt-prepare/tilt-prepare/internal/loop"
)

// LeftInFlag is the flag with which the watchdog of a killed `up` calls `stop`.
const LeftInFlag = "left-in"

// stopTimeout bounds the wait for Tilt and the controllers to end.
const stopTimeout = 20 * time.Second

// Stop ends a folder's loop, and returns when none of its processes is left.
func Stop(ctx context.Context, l loop.Loop, log io.Writer) error {
	if err := l.FollowMove(ctx, log); err != nil {
		return err
	}
	record, isRunning := l.Running()
	if !isRunning {
		fmt.Fprintln(log, "No loop runs in this folder.")
	}
	if record.Owner().PID == 0 {
		return nil
	}
	if err := record.Owner().End(ctx, "the loop"); err != nil {
		return err
	}

	// An `up` cleans up after itself. That leaves a plain Tilt, and an `up` that was killed along with its watchdog.
	release, err := l.Hold(ctx)
	if err != nil {
		return err
	}
	defer release()
	return cleanUp(ctx, l, log)
}

// CleanUpAfterKill ends what a killed `up` has left running, unless another loop has begun since.
func CleanUpAfterKill(ctx context.Context, l loop.Loop, log io.Writer) error {
	release, err := l.Hold(ctx)
	if err != nil {
		return err
	}
	defer release()

	if l.Record().Up.PID == 0 {
		return nil
	}
	return cleanUp(ctx, l, log)
}

// cleanUp ends Tilt, its commands, and an embedded cluster that was started for them. The caller must Hold the loop.
func cleanUp(ctx context.Context, l loop.Loop, log io.Writer) error {
	_ = setPhase(ctx, l, "stopping") // A full disk must not keep anything running.
	err := endTilt(ctx, l)
	return stderrors.Join(err, embedded.Of(l.Dir, log).Return(ctx), l.Clear())
}

// endTilt ends the loop's Tilt, and waits for the builds and the controllers, which Tilt does not.
func endTilt(ctx context.Context, l loop.Loop) error {
	ctx, cancel := context.WithTimeout(ctx, stopTimeout)
	defer cancel()
	if err := l.Record().Tilt.End(ctx, "Tilt"); err != nil {
		return err
	}
	return l.AwaitSteps(ctx)
}
