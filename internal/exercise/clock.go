package exercise

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/pkg/errors"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/status"
)

// tick is the clock's unit, and sayEvery is the time between two lines about a wait.
var tick, sayEvery = 250 * time.Millisecond, 15 * time.Second

// clock measures the time that counts towards deadlines. It stands while a debugger holds a controller or a save is being
// compiled. It counts ticks, so it also stands while this machine sleeps.
type clock struct {
	state func(context.Context) status.Report
	log   io.Writer
	// patience is how long any request or command may take.
	patience time.Duration

	mu sync.Mutex
	// elapsed is the time so far, and answered is what that was at the last sign of life.
	elapsed, answered time.Duration
	// holder says what keeps the clock from running, and obstacle what is being waited for. Both may be "".
	holder, obstacle string
	// stop ends the work that runs.
	stop context.CancelCauseFunc
}

// run lets the clock run during some work. It ends the work if that gets no answer, or if the loop stops.
func (c *clock) run(ctx context.Context, work func(context.Context) error) error {
	ctx, c.stop = context.WithCancelCause(ctx)
	var helpers sync.WaitGroup
	defer helpers.Wait()
	defer c.stop(nil)

	c.waitFor("")
	helpers.Go(func() { wait.UntilWithContext(ctx, c.advance, tick) })
	helpers.Go(func() { wait.UntilWithContext(ctx, c.askLoop, 4*tick) })
	helpers.Go(func() { _ = wait.PollUntilContextCancel(ctx, sayEvery, false, c.sayWait) }) // It ends only with the context.

	err := work(ctx)
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

func (c *clock) now() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.elapsed
}

// waitFor is a sign of life, and says what keeps the step from going on now.
func (c *clock) waitFor(obstacle string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.answered, c.obstacle = c.elapsed, obstacle
}

func (c *clock) advance(context.Context) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.holder == "" {
		c.elapsed += tick
	}
	if c.elapsed-c.answered > c.patience {
		c.stop(errors.Errorf("gave up after %s (apply_timeout, or a longer --timeout): %s", c.patience, cmp.Or(c.obstacle, "the cluster does not answer")))
	}
}

// askLoop finds out whether anything holds a controller.
func (c *clock) askLoop(ctx context.Context) {
	report, holder := c.state(ctx), ""
	if report.State == loop.Stopped {
		c.stop(errors.New("the loop has stopped; start it again, and run `tilt-prepare exercise --clean-up`"))
	}
	for _, each := range report.Providers {
		if each.State == loop.Paused || each.State == loop.Building {
			holder = fmt.Sprintf("%s is %s, so no deadline runs", each.Name, each.State)
		}
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	if holder != "" && c.holder == "" {
		fmt.Fprintf(c.log, "  %s.\n", holder)
	}
	c.holder = holder
}

func (c *clock) sayWait(context.Context) (isDone bool, _ error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.holder == "" && c.obstacle != "" {
		fmt.Fprintf(c.log, "  Waiting: %s.\n", strings.TrimSuffix(c.obstacle, "."))
	}
	return false, nil
}
