package supervisor

import (
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

func TestTheSourceHasEveryFileOfTheProgram(t *testing.T) {
	onDisk, err := filepath.Glob("*.go")
	fixture.Check(t, err)
	carried, err := fs.Glob(Source, "*.go")
	fixture.Check(t, err)
	fixture.Equal(t, carried, slices.DeleteFunc(onDisk, func(name string) bool {
		return name == "source.go" || strings.HasSuffix(name, "_test.go")
	}))
}
