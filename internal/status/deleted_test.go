package status

import (
	"context"
	"io"
	"testing"
	"time"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fakeapi"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

// withCluster returns an observer of a world whose apply has made a ConfigMap, and the cluster that has that.
func withCluster(w *world) (*Observer, *fakeapi.Server) {
	api := fakeapi.Start(w.t)
	observer := &Observer{Loop: w.loop, Asks: Asks{Cluster: func(context.Context) error { return nil }, Deleted: api.Client().FindDeleted}}
	applyConfigMap(w, api)
	return observer, api
}

const configMap = "ConfigMap default/a"

func applyConfigMap(w *world, api *fakeapi.Server) {
	api.Create("{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: default}}")
	step, live := w.begin(manifests), api.Get(configMap)
	fixture.Check(w.t, step.SetObjects([]manifest.Instance{{Ref: live.Ref(), UID: live.GetUID()}}))
	step.End("")
}

func TestADeletedObjectIsAppliedAgain(t *testing.T) {
	defer func(was time.Duration) { noticeTime = was }(noticeTime)
	noticeTime = 0

	for name, test := range map[string]struct {
		change  func(*world, *fakeapi.Server)
		state   loop.State
		message string
		isWoken bool
	}{
		"it is there": {func(*world, *fakeapi.Server) {}, loop.Ready, "", false},
		"it is gone":  {func(_ *world, api *fakeapi.Server) { api.Remove(configMap) }, loop.Starting, configMap + " was deleted", true},
		"another has its name": {func(_ *world, api *fakeapi.Server) {
			api.Remove(configMap)
			api.Create("{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: default}}")
		}, loop.Starting, "was deleted", true},
		"it is going": {func(_ *world, api *fakeapi.Server) {
			api.Edit(configMap, func(o *manifest.Object) {
				o.SetFinalizers([]string{"example.com/hold"})
				o.Set("2026-01-01T00:00:00Z", "metadata", "deletionTimestamp")
			})
		}, loop.Starting, "waits for example.com/hold", false},
		"the code is broken too": {func(w *world, api *fakeapi.Server) {
			api.Remove(configMap)
			w.build("", "undefined: x")
		}, loop.Stale, "undefined: x", true},
		"the apply needs a click": {func(w *world, api *fakeapi.Server) {
			api.Remove(configMap)
			w.load.Resources[1].Manual = true
			w.reload("")
		}, loop.Stale, "tilt trigger a_manifests", false},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			observer, api := withCluster(w)
			test.change(w, api)

			report := (&Waker{Observer: observer}).catchUp(t.Context())
			fixture.Equal(t, report.State, test.state)
			fixture.Contains(t, report.Providers[0].Message, test.message)
			fixture.Equal(t, wasWoken(w.loop, manifests), test.isWoken)
		})
	}
}

func TestAWaitEndsForAnObjectThatIsDeletedEachTime(t *testing.T) {
	w := newWorld(t)
	observer, api := withCluster(w)
	var limits waitLimits
	for _, want := range []loop.State{loop.Starting, loop.Starting, loop.Failed} {
		api.Remove(configMap)
		report := observer.Look(t.Context())
		limits.apply(&report)
		fixture.Equal(t, report.State, want)
		fixture.Equal(t, report.IsSettled(), want == loop.Failed)
		applyConfigMap(w, api)
	}
}

func TestAWaitEndsForAClusterThatStaysSilent(t *testing.T) {
	defer func(was time.Duration) { answerPatience = was }(answerPatience)
	answerPatience = 0

	silent := Asks{Cluster: func(context.Context) error { return errors.New("no route") }}
	report, err := (&Observer{Loop: newWorld(t).loop, Asks: silent}).Wait(fakeapi.Patience(t), io.Discard, Report.IsSettled)
	fixture.Check(t, err)
	fixture.Equal(t, report.State, loop.Failed)
	fixture.Contains(t, report.Message, "does not answer: no route")
}
