package deploy

import (
	"net/http"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fakeapi"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

const (
	parent = "Deployment default/parent"
	child  = "ConfigMap default/c"
	middle = "Service default/middle"
)

// create makes an object with a field manager's content, some time after now.
func (c testCluster) create(manager, name string, after time.Duration) {
	o := fakeapi.Objects(c.t, object(name))[0]
	o.SetCreationTimestamp(metav1.NewTime(time.Now().Add(after)))
	text, err := manifest.Encode([]*manifest.Object{o})
	fixture.Check(c.t, err)
	c.Create(string(text))
	c.Wrote(manager, name, `{"f:data": {"f:a": {}, "f:b": {}}}`)
}

// generate makes an object for an owner, as a controller does.
func (c testCluster) generate(owner, name string, after time.Duration) {
	c.create("manager", name, after)
	c.Adopt("manager", owner, name)
}

// adopted returns the steps in which a field manager makes the child, and a controller then gives it to the parent.
func adopted(manager string, after time.Duration) func(testCluster) {
	return func(c testCluster) {
		c.create(manager, child, after)
		c.Adopt("manager", parent, child)
	}
}

func TestWhatADeletionTakesWithIt(t *testing.T) {
	const notOurs = "tilt-prepare did not create"
	for name, test := range map[string]struct {
		steps func(testCluster)
		// keptAs is the reason for which the child survives, or "" if it goes.
		keptAs string
	}{
		"made for its owner": {steps: func(c testCluster) { c.generate(parent, child, 0) }},
		"made by one controller and handed to another": {steps: func(c testCluster) {
			c.create("topology", middle, 0)
			c.Adopt("topology", parent, middle)
			adopted("topology", 0)(c)
		}},
		"made just before a generated owner": {steps: func(c testCluster) {
			c.generate(parent, middle, time.Hour)
			c.generate(middle, child, time.Minute)
		}},
		"given its owner by the user who made it": {steps: func(c testCluster) {
			c.create("kubectl-create", child, 0)
			c.Adopt("kubectl-create", parent, child)
		}},

		"older than its owner":     {adopted("manager", -time.Hour), notOurs},
		"as old as its owner":      {adopted("kubectl-create", 0), notOurs},
		"made later, by any other": {adopted("helm", time.Hour), notOurs},
		"made later with kubectl, and then changed by the controller": {func(c testCluster) {
			adopted("kubectl-client-side-apply", time.Hour)(c)
			c.Wrote("manager", child, `{"f:data": {"f:c": {}}}`)
		}, notOurs},
		"made later, beside one that the user gave an owner": {func(c testCluster) {
			c.create("kubectl-create", middle, 0)
			c.Adopt("kubectl-create", parent, middle)
			adopted("kubectl-create", time.Hour)(c)
		}, notOurs},
		"the user's, below a generated one and in a circle": {func(c testCluster) {
			c.generate(parent, middle, 0)
			c.create("kubectl-create", child, 0)
			c.Adopt("manager", middle, child)
			c.Adopt("manager", middle, parent)
		}, notOurs},
		"there before another set took it over": {func(c testCluster) {
			c.Create(object(child))
			c.apply("b", object(child))
			c.Adopt("manager", parent, child)
		}, "b still uses"},
		"another set's": {func(c testCluster) { c.apply("b", object(child)); c.Adopt("manager", parent, child) }, "b still uses"},
	} {
		for way, giveUp := range map[string]func(testCluster){
			"pruning":     func(c testCluster) { c.apply("a") },
			"taking down": func(c testCluster) { c.takeDown("a") },
		} {
			t.Run(name+"/"+way, func(t *testing.T) {
				c := start(t)
				c.apply("a", object(parent))
				test.steps(c)
				giveUp(c)

				fixture.Equal(t, []bool{c.Has(parent), c.Has(middle), c.Has(child)}, []bool{false, false, test.keptAs != ""})
				if test.keptAs == "" {
					fixture.Lacks(t, c.Log.String(), "Kept")
				} else {
					fixture.Contains(t, c.Log.String(), "Kept "+child+", which "+test.keptAs)
				}
			})
		}
	}
}

func TestASetsOwnDependentsGoOnlyIfTheyArePrunedToo(t *testing.T) {
	names := []string{"ConfigMap default/shipped", "ConfigMap default/dropped", "Secret default/data", "ConfigMap default/before"}
	c := start(t)
	c.Create(object(names[3]))
	c.apply("a", object(parent), object(names[0]), object(names[1]), object(names[2]), object(names[3]))
	for _, name := range names {
		c.Adopt("manager", parent, name)
	}

	c.apply("a", object(names[0]))
	fixture.Equal(t, append(c.Names("ConfigMap default/"), c.Names("Secret")...), []string{names[3], names[0], names[2]})
	fixture.Contains(t, c.Log.String(), "Kept "+names[0]+", which a still uses", "Kept "+names[2]+", which holds data")

	// Having been kept does not stop its own pruning.
	c.apply("a")
	fixture.Equal(t, c.Has(names[0]), false)
}

func TestTheDependentsOfAClusterWideOwnerAreKeptEverywhere(t *testing.T) {
	const role = "ClusterRole parent"
	c := start(t)
	c.apply("a", object(role))
	kept := map[string]string{"Secret kube-system/s": "kube-system", child: "default", "ClusterRole users": "kube-system"}
	for name := range kept {
		c.create("kubectl-create", name, 0)
		c.Adopt("manager", role, name)
	}
	// A Namespace would take objects with it that have no owner at all.
	c.generate(role, "Namespace generated", 0)
	kept["Namespace generated"] = "kube-system"

	c.apply("a")
	c.deleted(role)
	for name, namespace := range kept {
		uid := c.Get("Namespace " + namespace).GetUID()
		fixture.Equal(t, c.Get(name).GetOwnerReferences(),
			[]metav1.OwnerReference{{APIVersion: "v1", Kind: "Namespace", Name: namespace, UID: uid}})
	}
}

func TestAnOwnerThatIsAddedMeanwhileIsNotLost(t *testing.T) {
	c := start(t)
	c.apply("a", object(parent))
	adopted("kubectl-create", 0)(c)
	c.Create(object(middle))
	c.once(http.MethodPatch, func(http.ResponseWriter, *http.Request) { c.Adopt("other", middle, child) })

	c.apply("a")
	owners := c.Get(child).GetOwnerReferences()
	fixture.Equal(t, []string{owners[0].Name, owners[1].Name}, []string{"middle", "default"})
}

func TestAnOwnerStaysIfItsDependentCannotBeKept(t *testing.T) {
	c := start(t)
	c.apply("a", object(parent))
	adopted("kubectl-create", 0)(c)
	c.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		refused := r.Method == http.MethodPatch && strings.HasSuffix(r.URL.Path, "/configmaps/c")
		if refused {
			fakeapi.Refuse(w, http.StatusForbidden, metav1.StatusReasonForbidden, "denied by a policy")
		}
		return refused
	})

	fixture.Fails(t, c.try(c.set("a")), parent+" was not deleted", "denied by a policy", "delete deployment parent")
	c.deleted()
}

func TestAnOwnerIsOnlyStoppedWhileAKindCannotBeListed(t *testing.T) {
	for _, test := range []struct {
		path          string
		code          int
		message, want string
	}{
		{"/apis/example.com/v1", http.StatusServiceUnavailable, "service unavailable", "example.com/v1"},
		{"/pools", http.StatusForbidden, "forbidden", "pools.example.com"},
		{"/pools", http.StatusInternalServerError, "conversion webhook for example.com/v1, Kind=Pool failed", "pools.example.com"},
	} {
		c := start(t)
		c.Create(poolCRD)
		c.apply("a", object(parent))
		adopted("kubectl-create", 0)(c)
		c.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
			refused := strings.HasSuffix(r.URL.Path, test.path)
			if refused {
				fakeapi.Refuse(w, test.code, "", test.message)
			}
			return refused
		})

		c.takeDown("a")
		c.deleted()
		fixture.Contains(t, c.Log.String(), "Left "+parent, test.want, test.message, "delete deployment parent", "is scaled to zero")

		c.Intercept(nil)
		c.takeDown("a")
		fixture.Equal(t, []bool{c.Has(parent), c.Has(child)}, []bool{false, true})
	}
}

func TestAMetricsServerThatIsDownKeepsNothing(t *testing.T) {
	c := start(t)
	c.Create(fixture.CRD("Usage", "metrics.k8s.io", "v1"))
	c.apply("a", object(parent))
	c.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		refused := strings.HasPrefix(r.URL.Path, "/apis/metrics.k8s.io")
		if refused {
			fakeapi.Refuse(w, http.StatusServiceUnavailable, "", "service unavailable")
		}
		return refused
	})

	c.takeDown("a")
	c.deleted(parent)
}
