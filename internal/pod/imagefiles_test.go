package pod

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

func TestImageFilesAreCopiedOnlyWhereTheyDiffer(t *testing.T) {
	dir := fixture.Dir(t, "-- data/a --\na\n-- data/sub/b --\nb\n-- .tiltbuild/state/p/other --")
	build := &plan.Build{ImageFiles: []plan.ImageFile{{From: dir + "/data", Staged: ".image-files/0"}}}
	r := &Runner{Plan: &plan.Plan{Dir: dir}, Provider: &plan.Provider{Manifests: plan.Manifests{Name: "p"}, Build: build}}
	staged := func(name string) os.FileInfo {
		info, _ := os.Stat(filepath.Join(dir, ".tiltbuild/bin/p/.image-files/0", name))
		return info
	}
	fixture.Check(t, os.Chmod(dir+"/data/a", 0o700))
	fixture.Check(t, r.stageImageFiles())
	first := staged("a")
	fixture.Equal(t, first.Mode(), 0o755)
	fixture.Equal(t, staged("sub/b").Mode(), 0o644)

	fixture.Check(t, os.RemoveAll(dir+"/data/sub"))
	fixture.Check(t, r.stageImageFiles())
	fixture.Equal(t, os.SameFile(first, staged("a")), true)
	fixture.Equal(t, staged("sub") == nil, true)

	fixture.Check(t, os.RemoveAll(dir+"/data"))
	fixture.Fails(t, r.stageImageFiles(), "image_files", "no such file")
	build.ImageFiles = nil
	fixture.Check(t, r.stageImageFiles())
	fixture.Equal(t, staged("") == nil, true)
}
