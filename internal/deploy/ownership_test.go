package deploy

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fakeapi"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

const configMap = "ConfigMap default/c"

// once runs an action at the first request with that method for the ConfigMap c. The action may answer the request.
func (c testCluster) once(method string, action func(http.ResponseWriter, *http.Request)) {
	var once sync.Once
	c.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		if r.Method == method && strings.HasSuffix(r.URL.Path, "/configmaps/c") {
			once.Do(func() { action(w, r) })
		}
		return false
	})
}

// recreate deletes an object and makes it again from a copy, annotations and all.
func (c testCluster) recreate(name string) {
	o := c.Get(name)
	o.SetUID("")
	text, err := manifest.Encode([]*manifest.Object{o})
	fixture.Check(c.t, err)
	c.Create(string(text))
}

func TestOnlyTheVeryObjectThatWasCreatedIsPruned(t *testing.T) {
	apply := func(c testCluster) { c.apply("a", object(configMap)) }
	usersOwn := func(c testCluster) { c.Create(object(configMap)) }
	for name, test := range map[string]struct {
		steps  func(testCluster)
		pruned bool
	}{
		"ours, and edited by the user": {func(c testCluster) {
			apply(c)
			c.Edit(configMap, func(o *manifest.Object) { o.SetAnnotations(nil) })
		}, true},
		"ours, after the user's has gone": {func(c testCluster) { usersOwn(c); apply(c); c.Remove(configMap); apply(c) }, true},
		"ours, though the answer was lost": {func(c testCluster) {
			c.once(http.MethodPatch, func(_ http.ResponseWriter, r *http.Request) {
				c.ServeHTTP(httptest.NewRecorder(), r)
				panic(http.ErrAbortHandler)
			})
			apply(c)
		}, true},
		"there before":                       {steps: func(c testCluster) { usersOwn(c); apply(c); apply(c) }},
		"made again from a copy":             {steps: func(c testCluster) { apply(c); c.recreate(configMap) }},
		"made again from a copy and updated": {steps: func(c testCluster) { apply(c); c.recreate(configMap); apply(c) }},
		"made just before it was sent": {steps: func(c testCluster) {
			c.once(http.MethodPatch, func(http.ResponseWriter, *http.Request) { usersOwn(c) })
			apply(c)
		}},
		"made again just before it was deleted": {steps: func(c testCluster) {
			apply(c)
			c.once(http.MethodDelete, func(http.ResponseWriter, *http.Request) { c.recreate(configMap) })
		}},
	} {
		t.Run(name, func(t *testing.T) {
			c := start(t)
			test.steps(c)
			c.apply("a")
			fixture.Equal(t, c.Has(configMap), !test.pruned)
			fixture.Equal(t, c.record("a").Objects, nil)
		})
	}
}

func TestAnApplyThatIsKilledLeavesNoDoubt(t *testing.T) {
	for name, arrives := range map[string]bool{"just after creating": true, "just before, and the user creates": false} {
		t.Run(name, func(t *testing.T) {
			c := start(t)
			ctx, kill := context.WithCancel(t.Context())
			var dead atomic.Bool
			c.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
				if r.Method == http.MethodPatch && strings.HasSuffix(r.URL.Path, "/configmaps/c") {
					if arrives {
						c.ServeHTTP(httptest.NewRecorder(), r)
					}
					dead.Store(true)
					kill()
				}
				if dead.Load() {
					w.WriteHeader(http.StatusForbidden)
				}
				return dead.Load()
			})
			fixture.Fails(t, Apply(ctx, c.Client(), c.set("a", object(configMap))), "applying "+configMap)
			c.Intercept(nil)
			fixture.Equal(t, c.record("a").Objects[0].UID, "")
			if !arrives {
				c.Create(object(configMap))
			}
			c.apply("a", object(configMap))
			c.apply("a")
			fixture.Equal(t, c.Has(configMap), !arrives)
		})
	}
}

func TestWhatHoldsDataIsNamedOnceAndNeverPruned(t *testing.T) {
	c := start(t)
	c.Create(fixture.CRD("Cluster", manifest.ClusterGroup, "v1beta2"))
	c.apply("a", object("Secret s"), object("PersistentVolumeClaim v"), object("PersistentVolume v"), object("Namespace own"),
		poolCRD, "---\n{apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, metadata: {name: c}}")
	c.apply("a")
	c.apply("a")
	c.deleted()
	for _, command := range []string{
		"secret s --namespace default", "persistentvolumeclaim v --namespace default", "persistentvolume v", "namespace own",
		"customresourcedefinition pools.example.com", "cluster.cluster.x-k8s.io c --namespace default",
	} {
		fixture.Equal(t, strings.Count(c.Log.String(), "  kubectl --context fake delete "+command+"\n"), 1)
	}
}

func TestWhatWasAdoptedIsStoppedAndNotDeleted(t *testing.T) {
	documents := object("Deployment default/d", "spec: {replicas: 1}") + object("DaemonSet default/d", "spec: {}") +
		object("ValidatingWebhookConfiguration w", "webhooks: [{name: w, failurePolicy: Fail, clientConfig: {url: a}}]")
	for name, giveUp := range map[string]func(testCluster){
		"taking down": func(c testCluster) { c.takeDown("a") },
		"pruning":     func(c testCluster) { c.apply("a") },
	} {
		t.Run(name, func(t *testing.T) {
			c := start(t)
			c.Create(documents)
			c.apply("a", documents, object("StatefulSet s", "spec: {replicas: 1}"))
			c.recreate("StatefulSet default/s")
			giveUp(c)
			c.deleted()
			fixture.Equal(t, c.Writes("merge"), []string{"ValidatingWebhookConfiguration w", "DaemonSet default/d", "Deployment default/d"})
			fixture.Equal(t, valueAt(c.Get("Deployment default/d"), []string{"spec", "replicas"}), any(int64(0)))
			fixture.Equal(t, c.Get("DaemonSet default/d").Text("spec", "template", "spec", "nodeSelector", "tilt-prepare/stopped"), "true")
			webhook := c.Get("ValidatingWebhookConfiguration w").Webhooks()[0]
			fixture.Equal(t, webhook.Text("failurePolicy")+" "+webhook.ClientConfig().URL, "Ignore a")

			c.apply("a", documents)
			fixture.Equal(t, c.Get("ValidatingWebhookConfiguration w").Webhooks()[0].Text("failurePolicy"), "Fail")
		})
	}
}

func TestARecordThatCannotBeReadStopsEveryDeletion(t *testing.T) {
	for text, want := range map[string]string{`{"format": 3}`: "written by a later tilt-prepare", `{"obj`: "is damaged"} {
		c := start(t)
		c.apply("a", object(configMap))
		c.apply("b", object(configMap))
		c.Edit(recordRef("b").String(), func(o *manifest.Object) { o.Set(text, "data", recordKey) })
		fixture.Fails(t, c.try(c.set("a")), want)
		fixture.Fails(t, TakeDown(fakeapi.Patience(t), c.Client(), c.dir, "b"), want)
		c.deleted()
	}
}

func TestARecordThatIsOnlyValidJSONIsDamaged(t *testing.T) {
	for _, text := range []string{
		`{}`, `null`, `{"format": 2, "name": "b"}`, `{"format": -1, "name": "a"}`, `{"format": 2, "name": "a", "objects": [{}]}`,
	} {
		c := start(t)
		c.apply("a", object(configMap))
		c.Edit(recordRef("a").String(), func(o *manifest.Object) { o.Set(text, "data", recordKey) })
		fixture.Fails(t, c.try(c.set("a", object(configMap))), "is damaged", DeleteCommand(c.Client(), recordRef("a")))
		_, err := ReadRecords(fakeapi.Patience(t), c.Client())
		fixture.Fails(t, err, "is damaged")

		c.Remove(recordRef("a").String())
		c.apply("a", object(configMap))
	}
}
