package prepare

import (
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/build/compile"
	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/internal/tilt/live"
	"github.com/tilt-prepare/tilt-prepare/plan"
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
	forTilt := func() *plan.Plan { return live.ForTilt(prepared(t, dir), loop.Load{}, "") }
	isHeld := func() bool { return resource(t, forTilt(), "a_controller").Manual }
	build := func() { fixture.Write(t, builtWith, compile.SettingsDigest(prepared(t, dir).Provider("a"))) }
	fixture.Equal(t, isHeld(), false)
	fixture.Equal(t, slices.Contains(forTilt().Watch, builtWith), true)
	build()
	edit(t, dir, "tilt-settings.yaml", "run: pod", "run: pod\ndebug: {a: {port: 30001}}")
	fixture.Equal(t, isHeld(), true)
	build()
	fixture.Equal(t, isHeld(), false)

	edit(t, dir, "tilt-settings.yaml", "run: pod", "run: host")
	build()
	edit(t, dir, "tilt-settings.yaml", "run: host", "run: pod")
	fixture.Equal(t, isHeld(), true)

	t.Log("After the first apply, it also waits for a binary that has been deleted")
	fixture.OwnState(t)
	step, err := loop.Of(workdir.Dir(dir)).BeginStep(t.Context(), "a_controller", "")
	fixture.Check(t, err)
	step.End("")
	fixture.Check(t, os.Remove(builtWith))
	fixture.Equal(t, isHeld(), true)
	build()
	fixture.Equal(t, isHeld(), false)
}

func TestThePlanDoesNotDependOnWhatABuildLeft(t *testing.T) {
	dir := one(t, "run: pod")
	fixture.Write(t, dir+"/a/go.mod", "module a")
	main := prepared(t, dir).Provider("a").Build.Main
	before := fixture.Read(t, workdir.Dir(dir).Plan())

	fixture.Write(t, workdir.Dir(dir).BuiltWithFile("a"), "other settings")
	sources := compile.Sources{Main: main, Packages: []string{main + "/imported"}}
	fixture.Check(t, files.WriteJSON(workdir.Dir(dir).SourcesFile("a"), sources, files.Public))
	after := prepared(t, dir)
	fixture.Equal(t, fixture.Read(t, workdir.Dir(dir).Plan()), before)
	fixture.Contains(t, fmt.Sprint(resource(t, live.ForTilt(after, loop.Load{}, ""), "a_binary").Ignore), "!"+main+"/imported/*.go")
}

func TestSettingsForAWorkloadThatIsNotAppliedAreNotIgnoredInSilence(t *testing.T) {
	const own = "providers: {a: {apply_provider_yaml: false}}\n"
	for _, setting := range []string{"debug: {a: {port: 30001}}", "debug: {a: {metrics_port: 30001}}",
		"extra_args: {a: [--v=2]}"} {
		fixture.Contains(t, warnings(prepared(t, one(t, own+setting))), "have no effect", "additional_resources")
	}
	fixture.Equal(t, warnings(prepared(t, one(t, own))), "")
}
