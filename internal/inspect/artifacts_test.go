package inspect

import (
	"path/filepath"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

func TestOnlyEarlierArtifactsAreDeleted(t *testing.T) {
	dir := fixture.Dir(t, "-- controller-a.log --\n-- why-a_b.html --\n-- check.txt --\n-- main.go --\n-- notes.log --\n")
	fixture.Check(t, (&Artifacts{dir: dir}).clear())
	left, _ := filepath.Glob(dir + "/*")
	fixture.Equal(t, left, []string{dir + "/main.go", dir + "/notes.log"})
}
