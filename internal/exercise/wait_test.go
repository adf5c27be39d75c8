package exercise

import (
	"fmt"
	"io"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/inspect/logs"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

func TestAControllerBacksOffOnlyAfterARefusalAndWhileAnErrorIsItsLastLine(t *testing.T) {
	t.Parallel()
	r := newWorld(t, aClusterWithAServer).newRun()
	defer r.journal.close()
	r.session.Plan.Cluster.Embedded = true
	fixture.Check(t, r.chooseNamespace())
	fixture.Check(t, r.draftLife(t.Context()))

	log := logs.Store(r.session.Loop().ControllerLog("infrastructure-a"), r.session.Secrets, io.Discard)
	defer log.Close()
	backsOffAfter := func(message, name string) bool {
		fmt.Fprintf(log, `{"level": "error", "msg": %q, "controllerKind": "Server", "name": %q}`+"\n", message, name)
		isBackingOff, err := r.isBackingOff(t.Context())
		fixture.Check(t, err)
		return isBackingOff
	}

	fixture.Equal(t, backsOffAfter("Reconciler error", "one"), false)
	r.life.refusals.Add(1)
	fixture.Equal(t, backsOffAfter("Created the machine", "other"), true)
	fixture.Equal(t, backsOffAfter("Created the machine", "one"), false)
}
