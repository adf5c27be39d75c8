package endpoint

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/build/compile"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare"
	"github.com/tilt-prepare/tilt-prepare/internal/supervisor"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// twoOnHost prepares two providers whose readiness probes have one port.
func twoOnHost(t *testing.T, settings, code string) *plan.Plan {
	fixture.OwnState(t)
	dir := fixture.Dir(t, fixture.Provider("a"), fixture.Provider("b"), fixture.Settings("run: host\n"+settings, "a", "b"),
		"-- a/main.go --\npackage main\n"+code+"\n-- b/main.go --\npackage main\n"+code)
	p, err := prepare.Run(t.Context(), prepare.Options{Dir: dir})
	fixture.Check(t, err)
	return p
}

func TestAClashIsKnownBeforeAnyBuild(t *testing.T) {
	const withFlag = `var _ = flag.String("health-addr", ":9440", "")`
	for _, test := range []struct{ settings, code, want string }{
		{"", withFlag, ""},
		{"", `import "net/http"; var _ = http.ListenAndServe(":9440", nil)`, ""},
		{"", `var _ = serve(address())`, "a and b both need port 9440, and b has no flag to move its health port; " +
			"give its binary a --health-addr flag, or run one of them in a pod"},
		{"extra_args: {a: --webhook-port=7000, b: [--health-addr, ':7000']}", withFlag,
			"a and b both need port 7000; change or remove that flag in extra_args.b"},
	} {
		fixture.Equal(t, strings.Join(finding.Texts(Clashes(twoOnHost(t, test.settings, test.code))), "\n"), test.want)
	}
}

func TestTheOverlayMovesNoLineAndChangesNoFile(t *testing.T) {
	const code = "import \"net\"; var _, _ = net.Listen(\"tcp\", `127.0.0.1:9440`)\nvar certs = \"/tmp/k8s-webhook-server/serving-certs/\""
	p := twoOnHost(t, "", code)
	seen := map[int]bool{}
	for i, provider := range p.Providers {
		var log strings.Builder
		e, err := Read(p, &p.Providers[i], &log)
		fixture.Check(t, err)
		overlay, err := e.Overlay(t.Context(), compile.Sources{}, "/its/own", false)
		fixture.Check(t, err)
		path, port := provider.Context+"/main.go", e.ports.Assigned[health]
		fixture.Equal(t, strings.Split(string(overlay[path]), "\n")[2], `var certs = "/its/own"`)
		fixture.Contains(t, string(overlay[path]), fmt.Sprintf("9440:%d", port))
		fixture.Equal(t, fixture.Read(t, path), "package main\n"+code+"\n")
		fixture.Contains(t, log.String(), "main.go:2 is")
		seen[port] = true
	}
	fixture.Equal(t, len(seen), 2)
}

func TestAUsersFlagWins(t *testing.T) {
	p := twoOnHost(t, "extra_args: {a: --webhook-port=7000 --leader-elect}", "")
	e, err := Read(p, &p.Providers[0], io.Discard)
	fixture.Check(t, err)
	e.help.Flags = supervisor.Flags{"webhook-port", "health-addr", "leader-elect"}
	fixture.Check(t, e.updateListeners(t.Context(), func() error { return e.choosePorts(t.Context(), false) }))
	args, err := e.WithFlags(e.Container.Args, "")
	fixture.Check(t, err)
	fixture.Equal(t, args, []string{"--leader-elect=false", "--webhook-port=7000", "--leader-elect", "--health-addr=" + loopback(e.ports.InUse[health])})
	fixture.Equal(t, e.ports.InUse[webhooks], 7000)
}
