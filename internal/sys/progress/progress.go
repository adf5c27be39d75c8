// Package progress shows how far long steps are: as bars on a terminal, and as a line now and then elsewhere.
package progress

import (
	"context"
	"fmt"
	"io"
	"sync"
	"time"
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
	terminal, _ := ctx.Value(terminalKey{}).(*Terminal)
	first, every, started := lineEvery, lineEvery, time.Now()
	if terminal != nil {
		first, every = barAfter, redrawEvery
	}

	ctx, cancel := context.WithCancel(ctx)
	var showing sync.WaitGroup
	showing.Go(func() {
		defer terminal.remove(step)
		for wait := first; ; wait = every {
			select {
			case <-ctx.Done():
				return
			case <-time.After(wait):
			}

			if now := count(); terminal != nil {
				terminal.set(step, now)
			} else if ctx.Err() == nil {
				fmt.Fprintf(log, "Still %s after %s: %s.\n", step, time.Since(started).Round(time.Second), now)
			}
		}
	})
	return func() {
		cancel()
		showing.Wait()
	}
}
