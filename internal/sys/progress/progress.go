// Package progress shows how far long steps are: as bars on a terminal, and as a line now and then elsewhere.
package progress

import (
	"context"
	"fmt"
	"io"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// Count is how far a step is. Total is 0 while it is not known.
type Count struct {
	Done, Total int
	// Unit is a plural, such as "packages" or "MiB".
	Unit string
}

func (c Count) String() string {
	if c.Total == 0 {
		return fmt.Sprintf("%d %s", c.Done, c.Unit)
	}
	return fmt.Sprintf("%d of %d %s", min(c.Done, c.Total), c.Total, c.Unit)
}

// The times after which a step is first shown as a bar, and between two of its lines.
var barAfter, lineEvery = 2 * time.Second, 15 * time.Second

const redrawEvery = 250 * time.Millisecond

// Show shows a step, such as "building core", until stop is called. count is not called for a step that ends soon.
func Show(ctx context.Context, log io.Writer, step string, count func() Count) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var showing sync.WaitGroup
	if terminal, isSet := ctx.Value(terminalKey{}).(*Terminal); isSet {
		showing.Go(func() { showBar(ctx, terminal, step, count) })
	} else {
		showing.Go(func() { showLines(ctx, log, step, count) })
	}

	return func() {
		cancel()
		showing.Wait()
	}
}

func showBar(ctx context.Context, terminal *Terminal, step string, count func() Count) {
	select {
	case <-ctx.Done():
		return
	case <-time.After(barAfter):
	}

	set, remove := terminal.add(step)
	defer remove()
	wait.UntilWithContext(ctx, func(context.Context) { set(count()) }, redrawEvery)
}

func showLines(ctx context.Context, log io.Writer, step string, count func() Count) {
	started := time.Now()
	say := func(context.Context) (isDone bool, _ error) {
		if now := count(); ctx.Err() == nil {
			SayWait(log, "Still %s after %s: %s.", step, time.Since(started).Round(time.Second), now)
		}
		return false, nil
	}
	_ = wait.PollUntilContextCancel(ctx, lineEvery, false, say) // It ends only with the context.
}
