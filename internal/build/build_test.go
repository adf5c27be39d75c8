package build

import (
	"os"
	"os/exec"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/build/compile"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

// program returns the builder of the main package in dir.
func program(dir string) Builder {
	builder := generating(dir, "")
	builder.Provider.Build.Generate = nil
	return builder
}

// build builds and installs the program, and returns what it prints.
func build(t *testing.T, builder Builder) string {
	t.Helper()
	binary := builder.Dir.HostBinary("a")
	fixture.Check(t, builder.Run(t.Context(), func() error { return builder.Install(binary, ByLink) }))
	output, err := exec.Command(binary).CombinedOutput()
	fixture.Check(t, err)
	return string(output)
}

func TestABinaryThatWasCutShortIsBuiltAgain(t *testing.T) {
	dir := fixture.Dir(t, "-- go.mod --\nmodule a\n-- main.go --\npackage main\nfunc main() { print(1) }")
	builder := program(dir)
	goProgram, err := exec.LookPath("go")
	fixture.Check(t, err)
	t.Run("killed", func(t *testing.T) {
		fixture.Program(t, "go", goProgram+` "$@"; [ "$1" = build ] || exit 0
			head -c 100000 `+builder.staged()+` >cut; cat cut >`+builder.staged()+`; kill -s KILL $$`)
		fixture.Fails(t, builder.Run(t.Context(), nil), "killed")
	})
	fixture.Equal(t, build(t, builder), "1")
}

func TestWhatIsImportedThroughALinkIsWatchedAtItsTarget(t *testing.T) {
	dir := fixture.Dir(t, `
-- a/go.mod --
module a
-- a/main.go --
package main
import "a/linked/below"
func main() { print(one, below.Two) }
-- outside/one.go --
package main
const one = 1
-- outside/folder/below/two.go --
package below
const Two = 2
`)
	fixture.Check(t, os.Symlink("../outside/one.go", dir+"/a/one.go"))
	fixture.Check(t, os.Symlink("../outside/folder", dir+"/a/linked"))
	builder := program(dir + "/a")
	fixture.Equal(t, build(t, builder), "12")
	fixture.Equal(t, compile.ReadSources(builder.Dir, builder.Provider).Linked,
		[]string{dir + "/a/linked", dir + "/a/one.go", dir + "/outside/folder", dir + "/outside/one.go"})
}
