package build

import (
	"debug/buildinfo"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/mod/module"
	"golang.org/x/mod/zip"

	"github.com/tilt-prepare/tilt-prepare/internal/build/compile"
	"github.com/tilt-prepare/tilt-prepare/internal/release"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/plan"
	"github.com/tilt-prepare/tilt-prepare/provider"
)

const capi = release.ClusterAPIModule

// serveModules makes a folder the Go proxy, with a Cluster API whose programs print the version of their one dependency.
// Its test module wants a newer one, and the newest has dropped what they use.
func serveModules(t *testing.T) {
	const program = "package main\nimport \"example.com/dep\"\nfunc main() { print(dep.Version) }\n"
	proxy := t.TempDir()
	for name, archive := range map[string]string{
		"example.com/dep@v1.0.0":   "-- go.mod --\nmodule example.com/dep\n-- dep.go --\npackage dep\nconst Version = \"1.0\"",
		"example.com/dep@v1.1.0":   "-- go.mod --\nmodule example.com/dep\n-- dep.go --\npackage dep\nconst Version = \"1.1\"",
		"example.com/dep@v1.2.0":   "-- go.mod --\nmodule example.com/dep\n-- dep.go --\npackage dep\nconst Version = \"1.2\"",
		"example.com/dep@v1.3.0":   "-- go.mod --\nmodule example.com/dep\n-- dep.go --\npackage dep",
		"k8s.io/client-go@v0.35.4": "-- go.mod --\nmodule k8s.io/client-go",
		"k8s.io/client-go@v0.35.9": "-- go.mod --\nmodule k8s.io/client-go",
		"k8s.io/client-go@v0.36.0": "-- go.mod --\nmodule k8s.io/client-go",
		capi + "@v1.0.0": "-- go.mod --\nmodule " + capi + "\ngo 1.23.4\nrequire example.com/dep v1.0.0\n" +
			"require k8s.io/client-go v0.35.4\n-- main.go --\n" + program,
		capi + "/test@v1.0.0": "-- go.mod --\nmodule " + capi + "/test\ngo 1.23.4\nrequire example.com/dep v1.1.0\n-- main.go --\n" + program,
	} {
		path, version, _ := strings.Cut(name, "@")
		dir, stem := fixture.Dir(t, archive), filepath.Join(proxy, path, "@v", version)
		fixture.Write(t, stem+".mod", fixture.Read(t, dir+"/go.mod"))
		fixture.Write(t, stem+".info", `{"Version": "`+version+`"}`)
		var zipped strings.Builder
		fixture.Check(t, zip.CreateFromDir(&zipped, module.Version{Path: path, Version: version}, dir))
		fixture.Write(t, stem+".zip", zipped.String())
	}

	t.Setenv("GOPROXY", "file://"+proxy)
	t.Setenv("GOSUMDB", "off")
	t.Setenv("TILT_PREPARE_CACHE", t.TempDir())
	t.Setenv("GOMODCACHE", t.TempDir())
	t.Cleanup(func() { fixture.Check(t, exec.Command("go", "clean", "-modcache").Run()) })
}

// coreBeside returns the builder of the core, beside a provider whose go.mod has some lines, and some more providers.
func coreBeside(t *testing.T, goMod string, log *strings.Builder, more ...plan.Provider) Builder {
	dir := fixture.Dir(t, "-- go.mod --\nmodule own\nrequire "+capi+" v1.0.0\n"+goMod)
	all := append([]plan.Provider{{
		Manifests: plan.Manifests{Name: "core"}, Build: &plan.Build{Run: provider.RunHost},
		Module: &plan.Module{Path: capi, Package: capi, Sources: map[string]string{capi: capi + "@v1.0.0"}},
	}, {
		Manifests: plan.Manifests{Name: "own"}, Context: dir, CAPIVersion: "v1.0.0", Build: &plan.Build{Main: dir, Modules: []string{dir}},
	}}, more...)
	return Builder{Dir: workdir.Dir(dir), Provider: &all[0], Others: all, Platform: HostPlatform, Log: log}
}

// versionIn builds and installs the core, and returns the version of its dependency.
func versionIn(t *testing.T, core Builder) string {
	t.Helper()
	binary := core.Dir.HostBinary("core")
	fixture.Check(t, core.Run(t.Context(), func() error { return core.Install(binary, ByLink) }))
	output, err := exec.Command(binary).CombinedOutput()
	fixture.Check(t, err)
	return string(output)
}

func TestEachProjectsClusterAPIHasThatProjectsDependencies(t *testing.T) {
	serveModules(t)
	docker := plan.Provider{Build: &plan.Build{}, Module: &plan.Module{Sources: map[string]string{capi + "/test": capi + "/test@v1.0.0"}}}

	// All these projects have the same user cache.
	for _, test := range []struct {
		goMod, want string
		more        []plan.Provider
		fallsBack   bool
	}{
		{goMod: "require example.com/dep v1.3.0\nreplace example.com/dep => example.com/dep v1.1.0", want: "1.1"},
		{goMod: "", want: "1.0"},
		{goMod: "", want: "1.1", more: []plan.Provider{docker}},
		{goMod: "require example.com/dep v1.3.0", want: "1.0", fallsBack: true},
		{goMod: "require (\nexample.com/dep v1.2.0\n" + capi + "/test v1.9.9\n)\nfuture (\ndirective\n)", want: "1.2"},
		{goMod: replacedByFolder, want: "fork"},
		{goMod: "require (\nexample.com/dep v1.2.0\nk8s.io/client-go v0.35.9\n)", want: "1.2"},
		{goMod: "require (\nexample.com/dep v1.2.0\nk8s.io/client-go v0.36.0\n)", want: "1.0"},
		{goMod: "require example.com/dep v1.2.0\nreplace k8s.io/client-go => k8s.io/client-go v0.36.0", want: "1.0"},
	} {
		var log strings.Builder
		core := coreBeside(t, test.goMod, &log, test.more...)
		fixture.Equal(t, versionIn(t, core), test.want)
		fixture.Equal(t, strings.Contains(log.String(), "does not build with the dependencies of own"), test.fallsBack)
	}
}

const replacedByFolder = `require example.com/dep v1.0.0
replace example.com/dep => ./fork
-- fork/go.mod --
module example.com/dep
-- fork/dep.go --
package dep
const Version = "fork"
`

func TestClusterAPIFollowsAChangeOfItsDependencies(t *testing.T) {
	serveModules(t)
	core := coreBeside(t, replacedByFolder, &strings.Builder{})
	dir := string(core.Dir)
	fixture.Equal(t, core.IsFirst(), true)
	fixture.Equal(t, versionIn(t, core), "fork")
	fixture.Equal(t, core.IsFirst(), false)

	for _, edit := range []struct{ file, old, replacement, want string }{
		{"fork/dep.go", `"fork"`, `"edited"`, "edited"},
		{"go.mod", "./fork", "example.com/dep v1.2.0", "1.2"},
	} {
		before := compile.SourcesDigest(core.Dir, core.Provider, time.Time{})
		fixture.Replace(t, dir+"/"+edit.file, edit.old, edit.replacement)
		fixture.Equal(t, compile.SourcesDigest(core.Dir, core.Provider, time.Time{}) != before, true)
		fixture.Equal(t, versionIn(t, core), edit.want)
	}

	t.Log("A go.mod that cannot be read is no reason to take other versions")
	fixture.Replace(t, dir+"/go.mod", "=>", "=")
	fixture.Fails(t, core.Run(t.Context(), nil), dir+"/go.mod:4")
}

func TestClusterAPIIsNotLinkedAgain(t *testing.T) {
	serveModules(t)
	for _, goMod := range []string{"require example.com/dep v1.1.0", "require example.com/dep v1.3.0"} {
		core := coreBeside(t, goMod, &strings.Builder{})
		versionIn(t, core)
		first, err := os.Stat(core.Dir.HostBinary("core"))
		fixture.Check(t, err)

		// A link would put a new file in the place of the staged one.
		versionIn(t, core)
		second, err := os.Stat(core.staged())
		fixture.Check(t, err)
		fixture.Equal(t, os.SameFile(first, second), true)
	}
}

func TestAProjectsGoSettingsStayOutOfTheSharedTools(t *testing.T) {
	t.Setenv("TILT_PREPARE_CACHE", t.TempDir())
	t.Setenv("GOFLAGS", "-cover -tags=projects")
	t.Setenv("GOWORK", fixture.Dir(t, "-- go.work --\nuse ./projects")+"/go.work")
	t.Setenv("GOEXPERIMENT", "fieldtrack")
	program, err := Tool{
		Name: "tool", Platform: HostPlatform, Source: map[string][]byte{"main.go": []byte("package main\nfunc main() {}")},
		Steps: [][]string{{"go", "build", "-o", "program", "."}},
	}.Build(t.Context())
	fixture.Check(t, err)
	info, err := buildinfo.ReadFile(program)
	fixture.Check(t, err)
	fixture.Lacks(t, info.String(), "-cover", "projects", "fieldtrack")
}

func TestTheWrapperHasTheNewestGoOfItsParts(t *testing.T) {
	serveModules(t)
	for goMod, want := range map[string]string{
		"go 1.21":                       "\ngo 1.23.4\n",
		"go 1.99.1\ntoolchain go1.99.2": "\ngo 1.99.1\n\ntoolchain go1.99.2\n",
	} {
		core := coreBeside(t, goMod, nil)
		w, err := core.wrapperFor(t.Context(), core.Provider.Module)
		fixture.Check(t, err)
		source, err := w.files(string(core.Dir) + "/go.mod")
		fixture.Check(t, err)
		fixture.Contains(t, string(source["go.mod"]), want)
	}
}

func TestCompilingAheadInstallsNothing(t *testing.T) {
	dir := fixture.Dir(t, "-- go.mod --\nmodule a\n-- main.go --\npackage main\nfunc main() {}")
	builder := program(dir)
	stale := func() int {
		return len(StalePackages(t.Context(), builder.goCommand(append([]string{"build"}, append(builder.flags(), "./lib")...)...)))
	}
	fixture.Write(t, dir+"/lib/lib.go", "package lib")
	fixture.Write(t, dir+"/more.go", "package main\nimport _ \"a/lib\"")
	fixture.Equal(t, stale() > 0, true)

	builder.CompileAhead(t.Context())
	fixture.Equal(t, stale(), 0)
	fixture.Equal(t, builder.IsFirst(), true)
	_, err := os.Stat(builder.staged())
	fixture.Fails(t, err, "no such file")
}
