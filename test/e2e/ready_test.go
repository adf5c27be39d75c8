//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"syscall"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/internal/tilt"
	"github.com/tilt-prepare/tilt-prepare/test/internal/harness"
)

func TestStatusTellsOfWhatIsNoProvider(t *testing.T) {
	p := harness.New(t, tiny("other-a"), tiny("other-b"), fixture.Settings("management_cluster: embedded", "other-a")).WithOwnCluster()
	p.Replace("tilt-settings.yaml", "provider_repos: [other-a]", "provider_repos: [other-a, other-b]")
	p.Detach("--debug")
	settled := func() harness.Report { return p.Status("--wait", fmt.Sprint("--timeout=", fixture.Patience())) }

	t.Log("A resource of the user's counts, though not for a command that it runs")
	p.Write("tilt.d/own", `local_resource("seed", "exit 1")`)
	report := settled()
	fixture.Equal(t, report.State, "failed")
	fixture.Contains(t, report.Message, "seed: ")
	p.Write("tilt.d/own", `local_resource("seed", "tilt-prepare exec -- touch seeded", dir = "..")`)
	p.Settles("ready")
	p.Run("test", "-e", "seeded")

	t.Log("A provider that is enabled later gets a debug port")
	p.Replace("tilt-settings.yaml", "enable_providers: [other-a]", "enable_providers: [other-a, other-b]")
	providers := p.Settles("ready").Providers
	fixture.Equal(t, []int{providers[0].DebugPort, providers[1].DebugPort}, []int{30000, 30001})

	t.Log("A frozen API server is noticed at once")
	server := processesOf(p)["kube-apiserver"]
	fixture.Check(t, server.Suspend())
	report = p.Status()
	fixture.Check(t, server.Resume())
	fixture.Contains(t, report.Message, "does not answer")
	p.Settles("ready")

	t.Log("After Ctrl-Z, status says so and stop ends the loop, also from a subfolder")
	fixture.Check(t, syscall.Kill(-int(upProcess(p).Pid), syscall.SIGSTOP))
	below := p.For(t)
	below.Dir = p.Path("other-a/config")
	fixture.Contains(t, below.Status("--wait").Message, "suspended")
	below.Run("tilt-prepare", "stop")
	hasNoProcess(p)
}

func TestAPlainTiltIsFoundBehindAWrapper(t *testing.T) {
	p := harness.New(t, fixture.Settings(harness.AllowLoopback), "-- wrapper --\n#!/bin/sh\ntilt-prepare \"$@\"\nexit $?\n")
	fixture.Check(t, os.Chmod(p.Path("wrapper"), 0o755))
	p.Write("Tiltfile", tilt.Loader{Binary: p.Path("wrapper"), Dir: p.Dir}.Tiltfile())
	p.StartCluster()
	p.Up().AwaitGreen()
	fixture.Equal(t, p.Status("--wait").State, "ready")
}
