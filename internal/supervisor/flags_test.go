package supervisor

import (
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

func TestTheProfilersFlagIsSpeltAsTheBinaryTakesIt(t *testing.T) {
	for help, want := range map[string]string{
		"  -pprof-bind-address string":    "--pprof-bind-address=:6060",
		"      --profiler-address string": "--profiler-address=:6060",
		"panic: before any help":          "--profiler-address=:6060",
	} {
		fixture.Program(t, "manager", "echo 'Usage:'; echo '"+help+"'; exit 2")
		fixture.Equal(t, withProfilerFlag("manager", []string{"--v=2", "--profiler-address=:6060"}), []string{"--v=2", want})
	}
}
