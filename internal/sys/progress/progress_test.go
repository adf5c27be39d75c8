package progress

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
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

// screen holds what a terminal shows of the output that it is given.
type screen struct {
	mu   sync.Mutex
	rows []string
}

// eraseRows matches the codes that move the cursor up and clear all below it.
var eraseRows = regexp.MustCompile(`^\x1b\[(\d+)A\x1b\[J`)

func (s *screen) Write(data []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	text := string(data)
	if match := eraseRows.FindStringSubmatch(text); match != nil {
		erased, _ := strconv.Atoi(match[1])
		s.rows, text = s.rows[:len(s.rows)-erased], text[len(match[0]):]
	}
	s.rows = slices.AppendSeq(s.rows, strings.Lines(text))
	return len(data), nil
}

func (s *screen) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return strings.Join(s.rows, "")
}

func TestOnATerminalEachStepHasABarBelowTheLog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shown := &screen{}
		terminal := &Terminal{To: shown}
		ctx := WithTerminal(t.Context(), terminal)

		stopA := Show(ctx, terminal, "building a", func() Count { return Count{1, 4, "packages"} })
		time.Sleep(time.Second)
		stopB := Show(ctx, terminal, "downloading b", func() Count { return Count{50, 50, "MiB"} })
		time.Sleep(time.Minute)
		fmt.Fprintln(terminal, "a line")
		time.Sleep(time.Second)
		fixture.Equal(t, shown.String(), "a line\n[######                  ] building a: 1 of 4 packages\n[########################] downloading b: 50 of 50 MiB\n")

		fmt.Fprintln(terminal, "a last line")
		stopA()
		stopB()
		fixture.Equal(t, shown.String(), "a line\na last line\n")
	})
}
