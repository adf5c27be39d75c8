package prepare

import (
	"context"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest/workload"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

const manager = "a/config/default/manager.yaml"

// one returns a folder with the provider "a" enabled.
func one(t *testing.T, settings string, archives ...string) string {
	return fixture.Dir(t, append([]string{fixture.Provider("a"), fixture.Settings(settings, "a")}, archives...)...)
}

func more(name, objects string) string {
	return "-- " + name + "/config/default/more.yaml --\n" + objects + "\n"
}

func edit(t *testing.T, dir, file, old, replacement string) {
	t.Helper()
	fixture.Replace(t, filepath.Join(dir, file), old, replacement)
}

// attempt allows providers to fail.
func attempt(t *testing.T, dir string) *plan.Plan {
	t.Helper()
	result, err := Run(context.Background(), Options{Dir: dir})
	fixture.Check(t, err)
	return result
}

func prepared(t *testing.T, dir string) *plan.Plan {
	t.Helper()
	result := attempt(t, dir)
	fixture.Check(t, result.Err())
	return result
}

func refused(t *testing.T, dir string, parts ...string) {
	t.Helper()
	_, err := Run(context.Background(), Options{Dir: dir})
	fixture.Fails(t, err, parts...)
}

func warnings(p *plan.Plan) string { return strings.Join(finding.Texts(p.Findings), "\n") }

func objectsOf(t *testing.T, p *plan.Plan, name string) []*manifest.Object {
	t.Helper()
	objects, err := manifest.ReadFiles(p.Provider(name).Files...)
	fixture.Check(t, err)
	return objects
}

// object returns the first object of a kind in the provider "a", or nil.
func object(t *testing.T, p *plan.Plan, kind string) *manifest.Object {
	t.Helper()
	for _, o := range objectsOf(t, p, "a") {
		if o.GetKind() == kind {
			return o
		}
	}
	return nil
}

func container(t *testing.T, p *plan.Plan, deployment, name string) workload.Container {
	t.Helper()
	found, err := workload.Read(objectsOf(t, p, "a"), "Deployment", deployment, name)
	fixture.Check(t, err)
	return found
}

func resourceNames(p *plan.Plan) string {
	var names []string
	for _, resource := range p.Resources {
		names = append(names, resource.Name)
	}
	return strings.Join(names, " ")
}

func resource(t *testing.T, p *plan.Plan, name string) plan.Resource {
	t.Helper()
	for _, found := range p.Resources {
		if found.Name == name {
			return found
		}
	}
	t.Fatalf("%s is not among %s", name, resourceNames(p))
	return plan.Resource{}
}
