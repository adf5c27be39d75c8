package exercise

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fakeapi"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

// usersObjects are in the namespace that the run is given.
const usersObjects = `
{apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, metadata: {name: mine, namespace: default}, spec: {paused: false}}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1
kind: Server
metadata: {name: mine, namespace: default, labels: {cluster.x-k8s.io/cluster-name: mine}}
---
{apiVersion: v1, kind: Secret, metadata: {name: mine-key, namespace: default}}
`

// withUsersObjects returns a world in which the user has a Cluster with a machine.
func withUsersObjects(t *testing.T) *world {
	w := newWorld(t, aClusterWithAServer)
	w.options.Inputs["NAMESPACE"], w.options.Steps = "default", []string{"move"}
	w.Create(usersObjects)
	w.controller.reconcileAll()
	w.controller.reconcileAll()
	return w
}

// state returns each object with its resource version, and the cloud's resources.
func (w *world) state() []string {
	state := w.resources()
	for _, name := range w.Names("") {
		state = append(state, name+" "+w.Get(name).GetResourceVersion())
	}
	return state
}

func TestARunThatEndsAtAnyWriteLosesAndLeavesNothing(t *testing.T) {
	t.Parallel()
	var writes atomic.Int32
	whole := withUsersObjects(t)
	whole.beforeWrite = func(*http.Request) { writes.Add(1) }
	fixture.Equal(t, findingsOf(whole.exercise()), "")

	for i := range 2 * (writes.Load() - 1) {
		last, isKill := i/2, i%2 == 1
		t.Run(fmt.Sprintf("write %d, killed: %v", last, isKill), func(t *testing.T) {
			t.Parallel()
			w := withUsersObjects(t)
			before := w.state()
			ctx, cancel := context.WithCancel(fakeapi.Patience(t))
			defer cancel()
			var count atomic.Int32
			w.beforeWrite = func(*http.Request) {
				if count.Add(1) > last {
					cancel()
				}
			}

			r := w.newRun()
			_ = r.clock.run(ctx, r.runSteps) // It ends with the context.
			w.awaitRequests()
			if !isKill {
				fixture.Check(t, r.finish(t.Context()))
			} else if r.gate != nil {
				r.gate.close()
			}
			r.journal.close()

			if isKill {
				fixture.Equal(t, w.askGate("UPDATE", account, nil, w.Get("Server default/mine")), true)
				w.cleanUp()
			}
			fixture.Equal(t, w.state(), before)
		})
	}
}

func TestAHangKeepsItsFinalizerUntilTheControllerIsFixed(t *testing.T) {
	t.Parallel()
	w := newWorld(t, aClusterWithAServer)
	before := w.state()
	w.controller.mistake, w.options.Steps = keepsFinalizer, []string{"delete"}
	w.exercise()
	w.cleanUp()
	fixture.Equal(t, w.Get(w.Names("Server")[0]).GetFinalizers(), []string{"example.com/machine"})
	fixture.Equal(t, len(w.Names("Secret")), 1)
	fixture.Contains(t, w.Log.String(), "a finalizer is never removed", "--clean-up")

	w.controller.mistake = ""
	w.cleanUp()
	fixture.Equal(t, w.state(), before)
}

func TestNothingIsAppliedOverTheUsersObjects(t *testing.T) {
	t.Parallel()
	const namesTheServer = `{apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, metadata: {name: new}, spec: {infrastructureRef: {kind: Server, name: mine}}}`
	for objects, want := range map[string]string{
		strings.ReplaceAll(aServer, "${CLUSTER_NAME}", "mine"): "Server default/mine exists",
		namesTheServer: "Server default/mine exists",
		`{apiVersion: example.com/v1, kind: Unknown, metadata: {name: a}}`: "the cluster does not serve Unknown",
	} {
		w := withUsersObjects(t)
		before := w.state()
		fixture.Write(t, filepath.Join(w.dir, "objects.yaml"), objects)
		_, err := w.try(t.Context())
		fixture.Fails(t, err, "objects.yaml", want)
		fixture.Equal(t, w.state(), before)
	}
}

func TestWhatALifeAdoptsOrFindsInItsNamespaceStays(t *testing.T) {
	t.Parallel()
	w := withUsersObjects(t)
	w.options.Inputs["CLUSTER_NAME"], w.options.Steps = "new", []string{"nudge"}
	var once sync.Once
	w.beforeWrite = func(*http.Request) {
		if w.Has("Cluster default/new") {
			once.Do(func() { w.Adopt("core", "Cluster default/new", "Secret default/mine-key") })
		}
	}
	w.exercise()
	fixture.Equal(t, w.Names("Secret"), []string{"Secret default/mine-key"})

	w = newWorld(t, aClusterWithAServer)
	w.options.Inputs["NAMESPACE"], w.options.Steps = "fresh", []string{"delete"}
	w.beforeWrite = func(*http.Request) {
		w.Create("{apiVersion: v1, kind: ConfigMap, metadata: {name: notes, namespace: fresh}}")
	}
	w.exercise()
	fixture.Equal(t, w.Has("Namespace fresh"), true)
	fixture.Contains(t, w.Log.String(), "Namespace fresh stays")
}

func TestAMoveThatCannotPutAnObjectBackKeepsItInAPrivateFile(t *testing.T) {
	t.Parallel()
	w := newWorld(t, aClusterWithAServer)
	before := w.state()
	w.options.Steps = []string{"move"}
	isCreated := false
	w.Admit(func(o, live *manifest.Object, _ func(string) *manifest.Object) error {
		if live != nil || o.GetKind() != "Server" {
			return nil
		}
		if isCreated {
			return errors.New("no second time")
		}
		isCreated = true
		return nil
	})
	_, err := w.try(t.Context())
	fixture.Fails(t, err, "moving.json", "could not be put back", "no second time", "--clean-up")
	fixture.Equal(t, len(w.resources()), 1)

	file := loop.ExerciseFilesOf(w.Get("Namespace kube-system").GetUID()).Moving
	info, err := os.Stat(file)
	fixture.Check(t, err)
	fixture.Equal(t, info.Mode().Perm(), 0o600)

	w.Admit(nil)
	w.cleanUp()
	fixture.Equal(t, w.state(), before)
}

func TestAJournalThatCannotBeReadStopsAllDeleting(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{`{"format": 2}`: "a newer tilt-prepare", `{"format": 1, "li`: "cannot be read"} {
		w := newWorld(t, aServer)
		file := loop.ExerciseFilesOf(w.Get("Namespace kube-system").GetUID()).Journal
		fixture.Write(t, file, text)
		_, err := openJournal(t.Context(), w.Client())
		fixture.Fails(t, err, file, want)
		fixture.Equal(t, fixture.Read(t, file), text)
	}
}
