package status

import (
	"context"
	"os"
	"testing"
	"time"

	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/supervisor"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/internal/tilt/live"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// inAPod returns a world whose controller runs in a pod, and the binary that Tilt copies into that.
func inAPod(t *testing.T) (w *world, synced string) {
	w, synced = newWorld(t), t.TempDir()+"/manager"
	fixture.Write(t, synced, "")
	w.load.Resources = w.load.Resources[:2]
	w.load.Resources[1].Image = &plan.Image{SyncFrom: synced}
	w.reload("")
	return w, synced
}

func TestTheLiveUpdateIsRepeatedOnlyToChangeAWrongColour(t *testing.T) {
	const byReload = `{"buildHistory": [{"error": "command \"/tilt-supervisor reload\" failed"}]}`
	crashing := supervisor.Status{Problem: "it has ended", CrashLoop: true}
	for name, test := range map[string]struct {
		update, runtime, more string
		status                supervisor.Status
		isRepeated            bool
	}{
		"pending, and crashing":  {live.StatusOK, live.StatusPending, "{}", crashing, true},
		"pending, and starting":  {live.StatusOK, live.StatusPending, "{}", supervisor.Status{Problem: "it is starting"}, false},
		"being updated":          {live.StatusInProgress, live.StatusPending, "{}", crashing, false},
		"red, and crashing":      {live.StatusError, live.StatusPending, byReload, crashing, false},
		"red, and well again":    {live.StatusError, live.StatusOK, byReload, supervisor.Status{}, true},
		"red for another reason": {live.StatusError, live.StatusOK, `{"buildHistory": [{"error": "no registry"}]}`, supervisor.Status{}, false},
	} {
		t.Run(name, func(t *testing.T) {
			w, synced := inAPod(t)
			fixture.Check(t, os.Chtimes(synced, time.Time{}, time.Unix(1, 0)))
			w.show(manifests, test.update, test.runtime, test.more)
			(&Observer{Loop: w.loop, Asks: Asks{Pod: func(context.Context, *plan.Provider) (supervisor.Status, bool, error) {
				return test.status, true, nil
			}}}).ShowCrashes(t.Context())

			info, err := os.Stat(synced)
			fixture.Check(t, err)
			fixture.Equal(t, info.ModTime().Unix() != 1, test.isRepeated)
		})
	}
}

func TestAContainerThatKeepsEndingHasFailed(t *testing.T) {
	w, _ := inAPod(t)
	for restarts, want := range map[string]loop.State{"1": loop.Starting, "3": loop.Failed} {
		w.show(manifests, live.StatusOK, live.StatusPending, `{"k8sResourceInfo": {"podStatus": "CrashLoopBackOff", "podRestarts": `+restarts+`}}`)
		fixture.Equal(t, w.look().State, want)
	}
}
