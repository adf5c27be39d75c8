package progress

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
)

const barWidth = 24

// Terminal passes a log on to a terminal, and keeps the bars of the steps that run below its last line.
type Terminal struct {
	To io.Writer

	mu    sync.Mutex
	steps map[string]Count
	// drawn is how many bars are on the screen.
	drawn int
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
	return len(lines), t.redraw(string(lines))
}

func (t *Terminal) set(step string, count Count) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.steps == nil {
		t.steps = map[string]Count{}
	}
	t.steps[step] = count
	_ = t.redraw("") // The next line of the log reports a terminal that has gone.
}

// remove does nothing on nil.
func (t *Terminal) remove(step string) {
	if t == nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.steps, step)
	_ = t.redraw("")
}

// redraw erases the bars, and writes some lines and then the bars again.
func (t *Terminal) redraw(lines string) error {
	// A bar must not wrap, or it would take more than the one row that is erased for it.
	const eraseRowAbove, noWrap, wrap = "\x1b[A\r\x1b[K", "\x1b[?7l", "\x1b[?7h"
	screen := strings.Repeat(eraseRowAbove, t.drawn) + lines
	for _, step := range slices.Sorted(maps.Keys(t.steps)) {
		count, filled := t.steps[step], 0
		if count.Total > 0 {
			filled = barWidth * min(count.Done, count.Total) / count.Total
		}
		screen += fmt.Sprintf("%s[%-*s] %s: %s%s\n", noWrap, barWidth, strings.Repeat("#", filled), step, count, wrap)
	}

	t.drawn = len(t.steps)
	_, err := io.WriteString(t.To, screen)
	return err
}
