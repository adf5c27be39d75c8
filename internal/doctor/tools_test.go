package doctor

import (
	"fmt"
	"os"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/build"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/plan"
	"github.com/tilt-prepare/tilt-prepare/provider"
)

// said returns the results of an examination, one a line.
func said(e *examination) (text string) {
	for _, result := range e.results {
		text += fmt.Sprintf("%s: %s; %s\n", result.Status, result.Detail(), result.Finding.Cure)
	}
	return text
}

func TestWhichDelveSuits(t *testing.T) {
	t.Setenv("PATH", os.DevNull)
	t.Setenv("TILT_PREPARE_CACHE", "/cache")
	check := func(goVersion string) string {
		e := &examination{}
		e.checkDelve(t.Context(), goVersion)
		return said(e)
	}
	const ours = "/cache/tools/delve-go1.26.8/"
	fixture.Contains(t, check("go1.26.8"), "ok: none is installed", ours)

	fixture.Program(t, "dlv", `echo Version: 1.26.0; [ "$2" = --verbose ] && echo Build Details: go1.24.3`)
	fixture.Contains(t, check("go1.26.8"), "warning:", "built by Go 1.24", ours, "dlv@v1.26")
	fixture.Contains(t, check("go1.24.1"), "ok: 1.26 suits")
	fixture.Contains(t, check("go1.27.0"), "warning:", "does not suit Go 1.27")

	fixture.Program(t, "dlv", "echo Version: 1.26.0; echo Build Details: go1.25.5")
	fixture.Contains(t, check("go1.26.8"), "ok: 1.26 suits")
}

func TestWhatDelveNeedsOnAMac(t *testing.T) {
	check := func(system string, run provider.RunMode, port int) string {
		e := &examination{plan: &plan.Plan{Providers: []plan.Provider{{Build: &plan.Build{Run: run}, Debug: plan.Debug{Port: port}}}}}
		e.checkMacDebugging(t.Context(), build.Platform{OS: system})
		return said(e)
	}
	fixture.Program(t, "xcode-select", "echo 'xcode-select: error: unable to get active developer directory' >&2; exit 2")
	fixture.Program(t, "DevToolsSecurity", "echo Developer mode is currently disabled.")

	fixture.Contains(t, check("darwin", provider.RunHost, 30000),
		"problem: Delve needs", "xcode-select --install", "warning: developer mode is off", "DevToolsSecurity -enable")
	fixture.Contains(t, check("darwin", provider.RunHost, 0), "warning: Delve needs")
	fixture.Equal(t, check("darwin", provider.RunPod, 30000), "")
	fixture.Equal(t, check("linux", provider.RunHost, 30000), "")

	fixture.Program(t, "xcode-select", "echo /Library/Developer/CommandLineTools")
	fixture.Program(t, "DevToolsSecurity", "echo Developer mode is currently enabled.")
	fixture.Equal(t, check("darwin", provider.RunHost, 30000), "ok: the command line tools are installed; \nok: developer mode is on; \n")
}

func TestALowInotifyLimitIsNamedWithItsCommand(t *testing.T) {
	e := &examination{}
	e.checkInotify(fixture.Dir(t, "-- max_user_instances --\n128\n-- max_user_watches --\n524288\n"))
	e.checkInotify(t.TempDir())
	fixture.Equal(t, len(e.results), 1)
	fixture.Contains(t, e.results[0].Finding.Error(), "is 128", "sudo sysctl fs.inotify.max_user_instances=8192")
}
