package logs

import (
	"fmt"
	"io"
	"os"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/redact"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

func TestARecordingKeepsWhatTheLogHasLost(t *testing.T) {
	fixture.OwnState(t)
	l, dir := loop.Of("/a"), t.TempDir()
	recording := Record(l, dir)
	log := func(line string) {
		stored := Store(l.ControllerLog("a"), &redact.Secrets{}, io.Discard)
		fmt.Fprintln(stored, line)
		fixture.Check(t, stored.Close())
	}

	log("first")
	fixture.Eventually(t, "the new log is recorded", func() bool {
		recording.mu.Lock()
		defer recording.mu.Unlock()
		return recording.streams["a"] != nil
	})
	fixture.Check(t, os.Remove(l.ControllerLog("a")))
	log("last")

	streams, err := recording.Stop()
	fixture.Check(t, err)
	defer streams["a"].Close()
	fixture.Equal(t, texts(t, streams["a"]), []string{"a: first", "a: last"})

	left, err := os.ReadDir(dir)
	fixture.Check(t, err)
	fixture.Equal(t, len(left), 0)
}
