package render

import (
	"os"
	"testing"
	"time"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/settings"
)

func runner(t *testing.T, command string) VariableCommands {
	dir := fixture.Dir(t, "-- tilt-settings.yaml --\nvariables:\n  V:\n    command: "+command)
	s, err := settings.LoadDir(dir)
	fixture.Check(t, err)
	return VariableCommands{Dir: workdir.Dir(dir), Settings: s}
}

func TestACommandThatHangsIsNamed(t *testing.T) {
	r := runner(t, "sleep 600 | cat")
	r.Timeout = 50 * time.Millisecond
	fixture.Fails(t, r.Run(t.Context()), "tilt-settings.yaml:3: the command of the variable V did not end within 50ms")
}

func TestACommandThatPrintsWithoutEndIsNamed(t *testing.T) {
	fixture.Fails(t, runner(t, "[yes]").Run(t.Context()), "variable V printed more than the limit")
}

func TestCommandsKeepTheLastOutputAfterAFailure(t *testing.T) {
	r := runner(t, "cat value")
	fixture.Write(t, r.Settings.Dir+"/value", "good")
	fixture.Check(t, r.Run(t.Context()))
	fixture.Check(t, os.Remove(r.Settings.Dir+"/value"))
	fixture.Fails(t, r.Run(t.Context()), "variable V", "No such file")
	r.Reuse = true
	fixture.Check(t, r.Run(t.Context()))
	value, _ := r.Settings.Variable("V")
	fixture.Equal(t, value, "good")
}
