package deploy

import (
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/model/workdir"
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
