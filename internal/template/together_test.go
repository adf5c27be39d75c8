package template

import (
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fakeapi"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

const (
	sizedClass = `
{apiVersion: cluster.x-k8s.io/v1beta2, kind: ClusterClass, metadata: {name: quick}, spec: {size: "${SIZE:=small}"}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: quick-machine}, data: {size: "${MACHINE:=small}"}}
`
	clusterOfClass = `
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata: {name: "${CLUSTER_NAME}"}
spec: {topology: {classRef: {name: quick}}, size: "${SIZE:=small}"}
`
)

// newClassProject returns a project whose template small needs the ClusterClass quick.
func newClassProject(t *testing.T) *project {
	p := newProject(t, "")
	p.write("-- a/templates/clusterclass-quick.yaml --"+sizedClass, "-- a/templates/cluster-template-small.yaml --"+clusterOfClass)
	return p
}

// tryWithClass applies the template small as the command does, after the ClusterClass that it lacks.
func (p *project) tryWithClass(inputs ...string) error {
	ctx := fakeapi.Patience(p.t)
	rendered, err := p.render("small", inputs...)
	if err != nil {
		return err
	}
	if err := rendered.ApplyMissingClass(ctx, p.Client(), p.plan, &p.secrets); err != nil {
		return err
	}
	return rendered.Run(ctx, p.Client(), p.plan)
}

func TestTwoAppliesAtOnceKeepTheirClass(t *testing.T) {
	// The second apply runs as a whole before one of the first one's requests, and each of those has its turn.
	for turn := int32(1); ; turn++ {
		p := newClassProject(t)
		var requests atomic.Int32
		p.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
			isOnClassOrRecord := strings.Contains(r.URL.Path, "/clusterclass") || strings.Contains(r.URL.Path, "/configmaps")
			if !isOnClassOrRecord || requests.Add(1) != turn {
				return false
			}
			if err := p.tryWithClass("CLUSTER_NAME=two"); err != nil {
				t.Errorf("before %s %s: %v", r.Method, r.URL.Path, err)
			}
			return false
		})
		fixture.Check(t, p.tryWithClass("CLUSTER_NAME=one"))
		p.Intercept(nil)
		if requests.Load() < turn {
			return
		}

		p.apply("quick.clusterclass")
		fixture.Equal(t, len(p.delete(Selection{})), 2)
		fixture.Equal(t, p.delete(Selection{Template: "quick.clusterclass"}),
			[]string{"ClusterClass default/quick", "ConfigMap default/quick-machine"})
	}
}

func TestAClusterThatAppearsDuringTheApplyIsLeftAsItIs(t *testing.T) {
	p := newProject(t, "")
	p.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodPatch && strings.HasSuffix(r.URL.Path, "/clusters/one") && !r.URL.Query().Has("dryRun") {
			p.Create(usersOwn("Cluster", "one"))
		}
		return false
	})
	fixture.Fails(t, p.try(fakeapi.Patience(t), "small", "CLUSTER_NAME=one"), "was not made from this template")
	fixture.Equal(t, p.Get("Cluster default/one").Text("spec", "zone"), "")
}

func TestAClassDoesNotChangeWithoutItsImmutableTemplate(t *testing.T) {
	p := newClassProject(t)
	p.apply("quick.clusterclass")
	p.Admit(func(o, live *manifest.Object, _ func(string) *manifest.Object) error {
		if live != nil && o.Text("data", "size") != live.Text("data", "size") {
			return errors.New("the spec of a template of quick is immutable")
		}
		return nil
	})

	err := p.try(fakeapi.Patience(t), "quick.clusterclass", "SIZE=large", "MACHINE=large")
	fixture.Fails(t, err, "nothing was applied", "ConfigMap default/quick-machine", "immutable")
	fixture.Equal(t, p.Get("ClusterClass default/quick").Text("spec", "size"), "small")
}

func TestARefusedClusterLeavesNoClassBehind(t *testing.T) {
	p := newClassProject(t)
	p.Admit(func(o, _ *manifest.Object, _ func(string) *manifest.Object) error {
		if o.Ref().IsCluster() {
			return errors.New("its name is too long")
		}
		return nil
	})
	fixture.Fails(t, p.tryWithClass(), "nothing was applied", "too long")
	fixture.Equal(t, p.Writes("apply"), nil)
}

func TestAClusterIsCheckedAgainstTheClassThatComesWithIt(t *testing.T) {
	for _, archive := range []string{"", "-- a/templates/cluster-template-small.yaml --" + clusterOfClass + "---" + sizedClass} {
		p := newClassProject(t)
		p.write(archive)
		p.Admit(func(o, _ *manifest.Object, get func(string) *manifest.Object) error {
			class := get("ClusterClass default/quick")
			fits := class != nil && class.Text("spec", "size") == o.Text("spec", "size")
			if o.Ref().IsCluster() && !fits {
				return errors.New("spec.topology.variables: the class does not allow it")
			}
			return nil
		})

		fixture.Check(t, p.tryWithClass("CLUSTER_NAME=one"))
		if archive != "" {
			fixture.Check(t, p.tryWithClass("CLUSTER_NAME=one", "SIZE=large"))
		}
		fixture.Equal(t, slices.Contains(p.Writes("apply"), "Cluster default/one"), true)
	}
}

func TestAClassThatHasLostAnObjectIsAppliedAgain(t *testing.T) {
	p := newClassProject(t)
	p.apply("quick.clusterclass")
	p.Remove("ConfigMap default/quick-machine")
	fixture.Check(t, p.tryWithClass("CLUSTER_NAME=one"))
	fixture.Equal(t, p.Has("ConfigMap default/quick-machine"), true)
	fixture.Lacks(t, p.Log.String(), "Warning")
}

func TestAClassWhoseFileHasChangedIsNamedAndLeft(t *testing.T) {
	p := newClassProject(t)
	p.apply("quick.clusterclass")
	p.write("-- a/templates/clusterclass-quick.yaml --" + strings.ReplaceAll(sizedClass, "small", "large"))
	fixture.Check(t, p.tryWithClass("CLUSTER_NAME=one"))
	fixture.Equal(t, p.Get("ClusterClass default/quick").Text("spec", "size"), "small")
	fixture.Contains(t, p.Log.String(), "has changed since", "tilt-prepare template apply quick.clusterclass --namespace default")

	p.apply("quick.clusterclass")
	fixture.Check(t, p.tryWithClass("CLUSTER_NAME=two"))
	fixture.Equal(t, strings.Count(p.Log.String(), "has changed since"), 1)
}
