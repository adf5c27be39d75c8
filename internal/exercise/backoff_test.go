package exercise

import (
	"io"
	"testing"
	"time"

	"github.com/tilt-prepare/tilt-prepare/internal/inspect/logs"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

func TestABackoffIsCutShortAndIsNoMissedWatch(t *testing.T) {
	t.Parallel()
	w := newWorld(t, aClusterWithAServer)
	w.options.Steps, w.options.Timeout = []string{"retry"}, 10*time.Second
	r := w.newRun()
	defer r.journal.close()

	// Only the embedded cluster has all logs on the host.
	r.session.Plan.Cluster.Embedded = true
	log := logs.Store(r.session.Loop().ControllerLog("infrastructure-a"), r.session.Secrets, io.Discard)
	defer log.Close()
	w.controller.log = log

	report, err := r.exercise(t.Context())
	fixture.Check(t, err)
	fixture.Equal(t, findingsOf(report), "")
	fixture.Equal(t, report.Steps[2].Detail, "3 writes refused")
}
