package progress

import (
	"context"
	"fmt"
	"io"
	"sync"
	"sync/atomic"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
)

const barWidth = 26

// Terminal passes a log on to a terminal, and keeps the bars of the steps that run below its last line.
type Terminal struct {
	To io.Writer

	mu sync.Mutex
	// screen is nil while no step has a bar, so that the log is neither delayed nor mixed with another program's output.
	screen *mpb.Progress
	shown  int
}

type terminalKey struct{}

// WithTerminal returns a context in which steps are shown as bars.
func WithTerminal(ctx context.Context, terminal *Terminal) context.Context {
	return context.WithValue(ctx, terminalKey{}, terminal)
}

// Write takes whole lines.
func (t *Terminal) Write(lines []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.screen != nil {
		return t.screen.Write(lines)
	}
	return t.To.Write(lines)
}

// add gives a step a bar, and returns the functions that move it and remove it.
func (t *Terminal) add(step string) (set func(Count), remove func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.shown == 0 {
		t.screen = mpb.New(mpb.WithOutput(t.To), mpb.WithAutoRefresh(), mpb.ForceTTY(), mpb.WithRefreshRate(redrawEvery))
	}
	t.shown++

	var last atomic.Value
	last.Store(Count{})
	label := decor.Any(func(decor.Statistics) string { return fmt.Sprintf(" %s: %s", step, last.Load()) })
	style := mpb.BarStyle().Filler("#").Tip("#").Padding(" ")
	bar := t.screen.New(0, style, mpb.BarWidth(barWidth), mpb.BarFillerTrim(), mpb.AppendDecorators(label))

	set = func(count Count) {
		last.Store(count)
		bar.SetTotal(int64(count.Total), false)
		bar.SetCurrent(int64(min(count.Done, count.Total)))
	}
	return set, func() { t.remove(bar) }
}

func (t *Terminal) remove(bar *mpb.Bar) {
	t.mu.Lock()
	defer t.mu.Unlock()
	bar.Abort(true)
	t.shown--
	if t.shown == 0 {
		t.screen.Wait()
		t.screen = nil
	}
}
