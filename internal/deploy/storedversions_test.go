package deploy

import (
	"strings"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fakeapi"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

func TestEveryCRDThatDropsAStoredVersionIsNamedBeforeAnyIsApplied(t *testing.T) {
	api := fakeapi.Start(t)
	var older string
	for _, kind := range []string{"First", "Second"} {
		api.Create(fixture.CRD(kind, "example.com", "v2") + "status: {storedVersions: [v1, v2]}")
		older += fixture.CRD(kind, "example.com", "v1")
	}
	objects := fakeapi.Objects(t, fixture.CRD("New", "example.com", "v1")+older)
	set := Set{Name: "a", Dir: workdir.Dir(t.TempDir()), CRDDigest: "older", Objects: objects}
	fixture.Fails(t, Apply(fakeapi.Patience(t), api.Client(), set), "firsts.example.com: v2\n", "seconds.example.com: v2\n",
		"delete customresourcedefinition firsts.example.com seconds.example.com")
	fixture.Equal(t, len(api.Names("CustomResourceDefinition")), 2)
}

func TestStoredVersionsAreCheckedOnEveryWayToApplyCRDs(t *testing.T) {
	crds := func(c testCluster, version, digest string, more ...string) Set {
		set := c.set("a", append(more, fixture.CRD("Pool", "example.com", version))...)
		set.CRDDigest = digest
		return set
	}
	added := fixture.CRD("Added", "example.com", "v1")
	const next = "  versions:\n  - {name: v2, storage: true}\n"

	for name, steps := range map[string]func(testCluster) error{
		"by a build": func(c testCluster) error {
			fixture.Check(c.t, c.try(crds(c, "v2", "main")))
			return ApplyCRDs(fakeapi.Patience(c.t), c.Client(), crds(c, "v1", "branch", added))
		},
		"with no digest": func(c testCluster) error {
			fixture.Check(c.t, c.try(crds(c, "v2", "")))
			return c.try(crds(c, "v1", "", added))
		},
		"back from a branch that was applied in part": func(c testCluster) error {
			fixture.Check(c.t, c.try(crds(c, "v1", "main")))
			branch := c.set("a", strings.Replace(poolCRD, "  versions:\n", next, 1), object("Pool a/b/c"))
			branch.CRDDigest = "branch"
			fixture.Fails(c.t, c.try(branch), "does not allow")
			return c.try(crds(c, "v1", "main", added))
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := start(t)
			fixture.Fails(t, steps(c), "nothing was applied", "pools.example.com: v2\n")
			fixture.Equal(t, c.Names("CustomResourceDefinition"), []string{poolCRDName})
		})
	}
}
