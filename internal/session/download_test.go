package session

import (
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/release"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

func TestAGoModuleIsNotCalledARelease(t *testing.T) {
	p := newProject(t, "-- tilt-settings.yaml --\ncapi_version: v1.2.3\nmanagement_cluster: embedded")
	t.Setenv("TILT_PREPARE_CACHE", t.TempDir())
	session := p.session()
	fixture.Check(t, release.NoteModule(release.ClusterAPIModule+"@v1.2.3", fixture.Dir(t, "-- go.mod --")))

	fixture.Check(t, session.Download(t.Context()))
	fixture.Contains(t, p.Log.String(), "Nothing is left to download")
	fixture.Lacks(t, p.Log.String(), "release")
}
