package command

import (
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

func TestAScriptRunsAsTypedAndIsNotShownByPs(t *testing.T) {
	const script = `TOKEN=hunter2 # a comment
cat <<END
$0 $1 ${TILT_PREPARE_SCRIPT-unset}
END
false || ps -o args= -p $$
false
echo not reached`
	for _, shell := range []string{"sh", "bash"} {
		output, err := Command{Args: []string{shell, "-ec", script, "name", "first"}, Script: true}.Output(t.Context())
		fixture.Fails(t, err, shell+" -ec failed: exit status 1")
		fixture.Contains(t, output, "name first unset\n"+shell+" -ec ")
		fixture.Lacks(t, output, "hunter2", "not reached")
	}
}
