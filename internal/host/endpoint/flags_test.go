package endpoint

import (
	"io"
	"os"
	"strings"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/manifest/workload"
	"github.com/tilt-prepare/tilt-prepare/internal/supervisor"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

func TestABinaryIsAskedForItsFlagsUntilItHasAnswered(t *testing.T) {
	// The first run is killed, as one that takes too long is.
	dir := workdir.Dir(t.TempDir())
	fixture.Write(t, dir.HostBinary("a"), "#!/bin/sh\n[ -e asked ] || { echo >asked; kill -9 $$; }\necho >>asked; echo '  -health-addr'")
	fixture.Check(t, os.Chmod(dir.HostBinary("a"), 0o755))

	for _, want := range []supervisor.Flags{nil, {"health-addr"}, {"health-addr"}} {
		help, err := ReadHelp(t.Context(), dir, &plan.Provider{Manifests: plan.Manifests{Name: "a"}}, nil)
		fixture.Check(t, err)
		fixture.Equal(t, help.Flags, want)
	}
	fixture.Equal(t, fixture.Read(t, dir.State("a", "home", "asked")), "\n\n")
}

func TestTheFlagsAreThoseOfTheSubcommand(t *testing.T) {
	const program = `#!/bin/sh
case "$*" in
--help) printf 'Commands:\n  start  Start it\nFlags:\n  --config string\n' ;;
"start --help") printf 'Commands:\n  webhooks\nFlags:\n  --health-addr string\n' ;;
"start webhooks --help") printf '  --webhook-port int\n' ;;
*) printf '  --started-by-mistake\n' ;;
esac`
	dir := workdir.Dir(t.TempDir())
	fixture.Write(t, dir.HostBinary("a"), program)
	fixture.Check(t, os.Chmod(dir.HostBinary("a"), 0o755))

	for args, want := range map[string]string{
		"":                       "config",
		"--config file":          "config",
		"start --v=2":            "health-addr",
		"--config file start":    "health-addr",
		"start webhooks -a (b*(": "webhook-port",
	} {
		help, err := ReadHelp(t.Context(), dir, &plan.Provider{Manifests: plan.Manifests{Name: "a"}}, strings.Fields(args))
		fixture.Check(t, err)
		fixture.Equal(t, help.Flags, supervisor.Flags{want})
	}
}

func TestAProfilerThatIsOnByDefaultMovesBesideAnotherProvider(t *testing.T) {
	for _, test := range []struct {
		settings, usage string
		providers       int
		want            string
	}{
		{"", `(default "localhost:6060")`, 2, "127.0.0.1:0"},
		{"", `(default "localhost:6060")`, 1, ""},
		{"", "Off unless it is set, as to localhost:6060", 2, ""},
		{"debug: {a: {profiler_port: 7000}}", `(default ":6060")`, 2, "127.0.0.1:7000"},
		{"extra_args: {a: --profiler-address=:7001}", `(default ":6060")`, 2, ":7001"},
	} {
		p := twoOnHost(t, test.settings, "")
		p.Providers = p.Providers[:test.providers]
		e, err := Read(p, &p.Providers[0], io.Discard)
		fixture.Check(t, err)
		fixture.Write(t, e.dir.HostBinary("a"), "#!/bin/sh\necho '  -profiler-address string\n    "+test.usage+"'")
		fixture.Check(t, os.Chmod(e.dir.HostBinary("a"), 0o755))
		e.help, err = ReadHelp(t.Context(), e.dir, e.provider, nil)
		fixture.Check(t, err)

		args, err := e.WithFlags(e.Container.Args, "certs")
		fixture.Check(t, err)
		fixture.Equal(t, workload.FlagValue(args, "profiler-address"), test.want)
	}
}
