package build

import (
	"strings"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/build/compile"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

func TestACompileErrorInAnOverlayNamesTheUsersFile(t *testing.T) {
	dir := fixture.Dir(t, "-- go.mod --\nmodule a\n-- main.go --\npackage main\nfunc main() {}")
	var log strings.Builder
	builder := program(dir)
	builder.Log = &log
	builder.Overlay = func(compile.Sources) (map[string][]byte, error) {
		return map[string][]byte{
			dir + "/main.go":    []byte("\uFEFFpackage main\nfunc main() { missing() }\n"),
			dir + "/ignored.go": []byte("//go:build ignore\n\npackage other\n"),
		}, nil
	}

	fixture.Fails(t, builder.Run(t.Context(), nil), "go build failed")
	fixture.Contains(t, log.String(), "main.go:2:15: undefined: missing")
}
