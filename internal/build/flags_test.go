package build

import (
	"debug/buildinfo"
	"debug/elf"
	"runtime"
	"runtime/debug"
	"slices"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/build/compile"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/command"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/plan"
	"github.com/tilt-prepare/tilt-prepare/provider"
)

const printsItsPlace = `
-- go.mod --
module a
-- main.go --
package main
import "runtime"
func main() {
	counter, _, line, _ := runtime.Caller(0)
	print(runtime.FuncForPC(counter).Name(), " ", line)
}
`

func TestABinaryWithoutDebugDataStillNamesFunctionsAndLines(t *testing.T) {
	builder := program(fixture.Dir(t, printsItsPlace))
	fixture.Equal(t, build(t, builder), "main.main 4")
	if runtime.GOOS == "linux" {
		binary, err := elf.Open(builder.Dir.HostBinary("a"))
		fixture.Check(t, err)
		defer binary.Close()
		fixture.Equal(t, binary.Section(".debug_info"), nil)
	}
}

func TestADebugBuildOnTheHostSharesTheUsersCache(t *testing.T) {
	dir := fixture.Dir(t, printsItsPlace)
	builder := program(dir)
	builder.Provider.Build.Run, builder.Provider.Build.ModulePaths = provider.RunHost, []string{"a"}
	builder.Provider.Debug.Port = 1
	_, err := command.Command{Args: []string{"go", "build", "-o", "plain", "."}, Dir: dir}.Output(t.Context())
	fixture.Check(t, err)
	fixture.Equal(t, builder.isCold(t.Context()), false)

	t.Setenv("CGO_ENABLED", "1")
	cgo, err := builder.goCommand("env", "CGO_ENABLED").Output(t.Context())
	fixture.Check(t, err)
	fixture.Equal(t, cgo, "1")
}

func TestWhichPackagesAreBuiltForTheDebugger(t *testing.T) {
	p := &plan.Provider{Build: &plan.Build{ModulePaths: []string{"a"}}, Debug: plan.Debug{Port: 1}}
	fixture.Equal(t, compile.Flags(p)[1:4], []string{
		"-gcflags=a/...=-N -l", "-gcflags=sigs.k8s.io/cluster-api/...=-N -l",
		"-gcflags=sigs.k8s.io/controller-runtime/...=-N -l",
	})
	p.Debug.AllPackages = true
	fixture.Equal(t, compile.Flags(p)[1:3], []string{"-gcflags=all=-N -l", "-trimpath=false"})
}

func TestUpstreamsTagIsGivenOnlyToCodeThatNamesIt(t *testing.T) {
	dir := fixture.Dir(t, printsItsPlace)
	builder := program(dir)
	hasTag := func() bool {
		build(t, builder)
		info, err := buildinfo.ReadFile(builder.Dir.HostBinary("a"))
		fixture.Check(t, err)
		return slices.ContainsFunc(info.Settings, func(s debug.BuildSetting) bool { return s.Value == compile.UpstreamTag })
	}
	fixture.Equal(t, hasTag(), false)
	fixture.Write(t, dir+"/tagged.go", "//go:build fieldsv1string\n\npackage main\n")
	fixture.Equal(t, hasTag(), true)
}
