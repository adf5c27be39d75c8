package session

import (
	"context"
	"time"

	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/supervisor"
)

// Programs are those of a cluster that runs on this machine.
type Programs interface {
	// Crashed returns an error that names one which has ended without being stopped, or nil.
	Crashed() error
	// Revive starts it again.
	Revive(context.Context) error
}

// reviver starts a cluster's programs again, as the kubelet does for a real control plane.
type reviver struct {
	// programs is nil for a cluster that is not ours to start.
	programs Programs
	crashes  supervisor.Crashes
	// revived is when it last started one.
	revived time.Time
}

// crashed returns the error of a program that has ended, or nil.
func (r *reviver) crashed() error {
	if r.programs == nil {
		return nil
	}
	return r.programs.Crashed()
}

// state is what a crash that was just found means for the loop. It has failed once starting again has not helped.
func (r *reviver) state() loop.State {
	next := r.crashes
	next.Record(time.Since(r.revived), false)
	if next.KeepsCrashing() {
		return loop.Failed
	}
	return loop.Starting
}

// reviveIfDue starts what has ended. While it keeps ending, the pause between two starts grows.
func (r *reviver) reviveIfDue(ctx context.Context) error {
	if time.Since(r.revived) < r.crashes.RestartDelay() {
		return nil
	}
	r.crashes.Record(time.Since(r.revived), false)
	defer func() { r.revived = time.Now() }()
	return r.programs.Revive(ctx)
}
