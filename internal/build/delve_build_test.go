package build

import (
	"context"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// The installed go is a script that has switched to another toolchain. This test's own program stands in for both the
// provider's binary and Delve.
func TestDelveIsBuiltOnceByTheBinarysOwnGo(t *testing.T) {
	self, err := os.Executable()
	fixture.Check(t, err)
	root, calls := t.TempDir(), filepath.Join(t.TempDir(), "calls")
	fixture.Write(t, root+"/bin/go", "#!/bin/sh\necho \"$GOTOOLCHAIN $GOARCH $*\" >>"+calls+"; ln -sf "+self+" program\n")
	fixture.Check(t, os.Chmod(root+"/bin/go", 0o755))
	fixture.Program(t, "go", `[ "$*" = "env GOROOT" ] && echo `+root)
	t.Setenv("TILT_PREPARE_CACHE", t.TempDir())
	provider := &plan.Provider{Manifests: plan.Manifests{Name: "a"}, Build: &plan.Build{Main: t.TempDir()}}
	b := Builder{Dir: workdir.Dir(t.TempDir()), Provider: provider, Platform: Platform{OS: "linux", Arch: "arm64"}}
	fixture.Check(t, os.MkdirAll(filepath.Dir(b.staged()), 0o755))
	fixture.Check(t, os.Symlink(self, b.staged()))

	for range 2 {
		path, err := b.Delve(context.Background())
		fixture.Check(t, err)
		fixture.Contains(t, path, url.PathEscape(runtime.Version()))
	}
	fixture.Contains(t, fixture.Read(t, calls),
		"local arm64 get github.com/go-delve/delve/cmd/dlv@v1.", "local arm64 build")
	fixture.Equal(t, strings.Count(fixture.Read(t, calls), "\n"), 2)
}
