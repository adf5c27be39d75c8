package session

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

// fragile is a program that has crashed, and does so again until it has been started some times.
type fragile struct{ startsNeeded atomic.Int32 }

func (f *fragile) Crashed() error {
	if f.startsNeeded.Load() > 0 {
		return errors.New("a program has ended")
	}
	return nil
}

func (f *fragile) Revive(context.Context) error {
	f.startsNeeded.Add(-1)
	return nil
}

func TestAProgramThatKeepsCrashingFailsTheLoopUntilItRuns(t *testing.T) {
	p, _ := twoFolders(t)
	s, program := p.underTilt(), &fragile{}
	program.startsNeeded.Store(1000)
	step, err := s.Loop().BeginStep(t.Context(), "cluster_watch", "")
	fixture.Check(t, err)
	s.Step = step
	p.inBackground(func(ctx context.Context) error { return s.Watch(ctx, program) })

	fixture.Eventually(t, "the loop has failed", func() bool { return s.Loop().Step("cluster_watch").State == loop.Failed })
	fixture.Contains(t, s.Loop().Step("cluster_watch").Message, "a program has ended")
	program.startsNeeded.Store(1)
	p.awaitWatch(true)
}
