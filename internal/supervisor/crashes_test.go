package supervisor

import (
	"testing"
	"time"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

func TestCrashes(t *testing.T) {
	const second, minute = time.Second, time.Minute
	for name, test := range map[string]struct {
		runs             []time.Duration
		wasReady, loop   bool
		delay, probation time.Duration
	}{
		"one crash is forgiven":        {[]time.Duration{3 * second}, true, false, second, 0},
		"two are not":                  {[]time.Duration{3 * second, second}, true, false, 2 * second, 13 * second},
		"longer runs need more":        {[]time.Duration{minute, minute, minute}, true, true, 4 * second, 90 * second},
		"a long run ends the series":   {[]time.Duration{second, second, time.Hour, second}, true, false, second, 0},
		"a failed start proves itself": {make([]time.Duration, 9), false, true, 30 * second, 0},
	} {
		t.Run(name, func(t *testing.T) {
			var c Crashes
			for _, run := range test.runs {
				c.Record(run, test.wasReady)
			}
			fixture.Equal(t, c.isLoop(), test.loop)
			fixture.Equal(t, c.RestartDelay(), test.delay)
			fixture.Equal(t, c.Probation(), test.probation)
		})
	}
}
