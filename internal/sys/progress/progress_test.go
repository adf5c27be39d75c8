package progress

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

func TestALongStepGetsALineNowAndThen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		Show(t.Context(), &log, "a short step", func() Count { panic("it is not counted") })()

		counts := []Count{{3, 0, "modules"}, {872, 2279, "packages"}}
		stop := Show(t.Context(), &log, "building a", func() (next Count) {
			next, counts = counts[0], counts[1:]
			return next
		})
		time.Sleep(40 * time.Second)
		stop()
		fixture.Equal(t, log.String(), "Still building a after 15s: 3 modules.\nStill building a after 30s: 872 of 2279 packages.\n")
	})
}

func TestOnATerminalEachStepHasABarBelowTheLog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var written strings.Builder
		terminal := &Terminal{To: &written}
		ctx := WithTerminal(t.Context(), terminal)
		screen := func() string {
			synctest.Wait()
			terminal.mu.Lock()
			defer terminal.mu.Unlock()
			var rows []string
			for i, piece := range strings.Split(strings.NewReplacer("\x1b[?7l", "", "\x1b[?7h", "").Replace(written.String()), "\x1b[A\r\x1b[K") {
				if i > 0 {
					rows = rows[:len(rows)-1]
				}
				for row := range strings.Lines(piece) {
					rows = append(rows, row)
				}
			}
			return strings.Join(rows, "")
		}

		stopA := Show(ctx, terminal, "building a", func() Count { return Count{1, 4, "packages"} })
		stopB := Show(ctx, terminal, "downloading b", func() Count { return Count{50, 50, "MiB"} })
		time.Sleep(time.Minute)
		fmt.Fprintln(terminal, "a line")
		fixture.Equal(t, screen(), "a line\n[######                  ] building a: 1 of 4 packages\n[########################] downloading b: 50 of 50 MiB\n")

		stopA()
		stopB()
		fixture.Equal(t, screen(), "a line\n")
	})
}
