package prepare

import (
	"slices"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/model/compile"
	"github.com/tilt-prepare/tilt-prepare/internal/model/workdir"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

func TestAPodHasNoLeaderElectionAndNoRollingUpdate(t *testing.T) {
	dir := one(t, "extra_args: {a: [--v=2]}")
	edit(t, dir, manager, "  selector:", "  strategy: {rollingUpdate: {maxSurge: 1}}\n  selector:")
	c := container(t, prepared(t, dir), "a", "manager")
	fixture.Equal(t, c.Args, []string{"--leader-elect=false", "--v=2"})
	var strategy map[string]string
	fixture.Check(t, c.Object.Get(&strategy, "spec", "strategy"))
	fixture.Equal(t, strategy, map[string]string{"type": "Recreate"})

	edit(t, dir, "tilt-settings.yaml", "--v=2", "--leader-elect")
	fixture.Equal(t, container(t, prepared(t, dir), "a", "manager").Args,
		[]string{"--leader-elect=false", "--leader-elect"})
}

func TestTheSupervisorTakesOverASocketProbe(t *testing.T) {
	dir := one(t, "")
	edit(t, dir, manager, "httpGet: {path: /readyz, port: 9440}", "tcpSocket: {port: 9443}")
	command := container(t, prepared(t, dir), "a", "manager").Command
	fixture.Equal(t, slices.Contains(command, "--ready-url=tcp://127.0.0.1:9443"), true)
}

func TestTheImageWaitsForABinaryOfItsSettings(t *testing.T) {
	dir := one(t, "run: pod")
	builtWith := workdir.Dir(dir).BuiltWithFile("a")
	isHeld := func() bool { return resource(t, prepared(t, dir), "a_controller").Manual }
	build := func() { fixture.Write(t, builtWith, compile.SettingsDigest(prepared(t, dir).Provider("a"))) }
	fixture.Equal(t, isHeld(), false)
	fixture.Equal(t, slices.Contains(prepared(t, dir).Watch, builtWith), true)
	build()
	edit(t, dir, "tilt-settings.yaml", "run: pod", "run: pod\ndebug: {a: {port: 30001}}")
	fixture.Equal(t, isHeld(), true)
	build()
	fixture.Equal(t, isHeld(), false)

	edit(t, dir, "tilt-settings.yaml", "run: pod", "run: host")
	build()
	edit(t, dir, "tilt-settings.yaml", "run: host", "run: pod")
	fixture.Equal(t, isHeld(), true)
}

func TestSettingsForAWorkloadThatIsNotAppliedAreNotIgnoredInSilence(t *testing.T) {
	const own = "providers: {a: {apply_provider_yaml: false}}\n"
	for _, setting := range []string{"debug: {a: {port: 30001}}", "debug: {a: {metrics_port: 30001}}",
		"extra_args: {a: [--v=2]}"} {
		fixture.Contains(t, warnings(prepared(t, one(t, own+setting))), "have no effect", "additional_resources")
	}
	fixture.Equal(t, warnings(prepared(t, one(t, own))), "")
}
