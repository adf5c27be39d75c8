package session

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/deploy"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/template"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fakeapi"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/stored"
)

func TestAStoredClusterIsTakenOverWhole(t *testing.T) {
	enable := func(p project, providers string) {
		fixture.Replace(p.t, filepath.Join(p.dir, "tilt-settings.yaml"), "enable_providers: [a]", "enable_providers: "+providers)
	}
	deleteTemplate := func(p project, name string) {
		selection := template.Selection{Template: name}
		fixture.Check(p.t, template.Delete(fakeapi.Patience(p.t), p.Client(), p.session().Plan, selection))
	}
	dropAll := func(p project) {
		p.write(more("a", "") + "-- a/config/default/manager.yaml --\n{apiVersion: v1, kind: Namespace, metadata: {name: a-system}}")
		p.apply("a")
	}
	ofA := []string{"Cluster default/one", "Cluster default/two", "Secret default/one-login", "Secret default/two-login"}
	pruned := []string{"ConfigMap a-system/own", "Deployment a-system/own"}
	for format, cluster := range map[string]string{"format 1": stored.Format1, "format 2": stored.Format2} {
		ofB := []string{"Cluster default/of-b", "ServiceAccount default/of-b"}
		if cluster == stored.Format1 {
			ofB = ofB[:1] // An object with no fields bears no trace of who made it.
		}
		for name, test := range map[string]struct {
			act  func(project)
			want []string
		}{
			"pruning": {dropAll, pruned},
			"pruning after an apply": {func(p project) {
				p.apply("a")
				record, err := deploy.ReadRecord(p.t.Context(), p.Client(), "provider/a")
				fixture.Check(p.t, err)
				for _, entry := range record.Objects {
					fixture.Equal(p.t, entry.UID, p.Get(entry.String()).GetUID())
				}
				dropAll(p)
			}, pruned},
			"taking down": {
				func(p project) { fixture.Check(p.t, p.session().Delete(p.t.Context(), "a", false)) },
				[]string{"Deployment a-system/own"},
			},
			"a template":               {func(p project) { deleteTemplate(p, "small") }, ofA},
			"another of the same name": {func(p project) { enable(p, "[b]"); deleteTemplate(p, "small") }, ofB},
			"one with a new name":      {func(p project) { enable(p, "[a, b]"); deleteTemplate(p, "b-small") }, ofB},
			"all templates":            {func(p project) { deleteTemplate(p, "") }, slices.Concat(ofA, ofB)},
			"a class":                  {func(p project) { deleteTemplate(p, "quick.clusterclass") }, []string{"ClusterClass default/quick"}},
		} {
			t.Run(format+"/"+name, func(t *testing.T) {
				p := newProject(t, stored.Project)
				p.Create(fixture.CRD("Cluster", manifest.ClusterGroup, "v1beta2") + fixture.CRD("ClusterClass", manifest.ClusterGroup, "v1beta2"))
				for _, namespace := range []string{"a-system", deploy.RecordNamespace} {
					p.Create("{apiVersion: v1, kind: Namespace, metadata: {name: " + namespace + "}}")
				}
				p.Create(cluster)
				test.act(p)
				fixture.Equal(t, slices.Sorted(slices.Values(p.Writes("delete"))), slices.Sorted(slices.Values(test.want)))
			})
		}
	}
}
