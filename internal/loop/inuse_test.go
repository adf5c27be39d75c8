package loop

import (
	"os"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

func TestOnlyARunningLoopHasPathsInUse(t *testing.T) {
	fixture.OwnState(t)
	l := Of(workdir.Dir(t.TempDir()))
	fixture.Check(t, l.Join(t.Context(), Tilt{Process: ProcessOf(os.Getpid())}, "", ""))
	fixture.Check(t, l.SetLoad(Load{Files: []string{"/release.yaml"}, Providers: []plan.Provider{{Manifests: plan.Manifests{Name: "core"}}}}, ""))
	fixture.Write(t, l.Dir.HostBinary("core"), "")
	fixture.Equal(t, PathsInUse(), []string{"/release.yaml", l.Dir.HostBinary("core")})

	fixture.Check(t, l.Update(t.Context(), func(record *Record) error {
		record.Tilt = Tilt{}
		return nil
	}))
	fixture.Equal(t, PathsInUse(), nil)
}
