package build

import (
	"strings"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

func TestCompileErrorsNameFilesFromTheWorkingDirectory(t *testing.T) {
	dir := fixture.Dir(t, `
-- go.mod --
module a
-- bootstrap/main.go --
package main
import _ "a/shared"
func main() {}
func main() {}
-- shared/shared.go --
package shared
var _ = misspelt
`)
	var log strings.Builder
	builder := program(dir + "/bootstrap")
	builder.Dir, builder.Log = workdir.Dir(dir), &log

	fixture.Fails(t, builder.Run(t.Context(), nil), "go build failed")
	fixture.Contains(t, log.String(), "# a/shared\nshared/shared.go:2:9: undefined: misspelt\n")

	fixture.Write(t, dir+"/shared/shared.go", "package shared")
	fixture.Fails(t, builder.Run(t.Context(), nil), "go build failed")
	fixture.Contains(t, log.String(), "\nbootstrap/main.go:4:6: main redeclared", "\n\tbootstrap/main.go:3:6: other declaration")
}
