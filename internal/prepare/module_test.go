package prepare

import (
	"slices"
	"strings"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/release"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

// requiring returns the folder of the provider "a", whose go.mod has some lines.
func requiring(t *testing.T, goMod, settings string) string {
	t.Setenv("TILT_PREPARE_CACHE", t.TempDir())
	return fixture.Dir(t, fixture.Provider("a"), "-- a/go.mod --\nmodule a\n"+goMod, "-- a/tilt-settings.yaml --\n"+settings) + "/a"
}

const capi = release.ClusterAPIModule

func TestWhichModuleTheCoreComesFrom(t *testing.T) {
	const embedded, pseudo = "management_cluster: embedded", "v1.12.1-0.20260101000000-abcdefabcdef"
	for _, test := range []struct{ goMod, settings, want string }{
		{"require " + capi + " v1.13.4", embedded, capi + " " + capi + "@v1.13.4"},
		{"require " + capi + " v1.13.4", "providers: {core: {run: host}}", capi + " " + capi + "@v1.13.4"},
		{"require " + capi + " v1.13.4", embedded + "\ncapi_version: 1.12", capi + " " + capi + "@v1.12.0"},
		{"require " + capi + " " + pseudo, embedded, capi + " " + capi + "@" + pseudo},
		{"require " + capi + " v1.13.4\nreplace " + capi + " => " + capi + " v1.13.1", embedded, capi + " " + capi + "@v1.13.1"},
		{"require " + capi + " v1.13.4\nreplace " + capi + " v1.0.0 => " + capi + " v1.0.1", embedded, capi + " " + capi + "@v1.13.4"},
		{"require " + capi + " v1.13.4\nreplace " + capi + " => example.com/fork v1.13.5", embedded, capi + " example.com/fork@v1.13.5"},
		{"require " + capi + "/api v1.14.2", embedded, capi + " " + capi + "@v1.14.2"},
	} {
		core := prepared(t, requiring(t, test.goMod, test.settings)).Provider("core")
		fixture.Equal(t, core.Module.Path+" "+core.Downloads[0].URL, test.want)
	}
	fixture.Equal(t, prepared(t, requiring(t, "require "+capi+" v1.13.4", "run: host")).Provider("core").Module, nil)
}

func TestAFolderThatReplacesClusterAPIIsTheCore(t *testing.T) {
	dir := requiring(t, "require "+capi+" v1.13.4\nreplace "+capi+" => ./mine", "management_cluster: embedded")
	fixture.Extract(t, dir, checkout("mine", map[string]string{".": "cluster-api"}))
	fixture.Equal(t, prepared(t, dir).Provider("core").Build.Main, dir+"/mine")
}

func TestAModulesProvidersKeepTheirResourcesAndFollowOnlyTheGoMod(t *testing.T) {
	dir := requiring(t, "require "+capi+" v1.13.4", "management_cluster: embedded")
	const names = "provider_crd cluster_watch capi_release capi_binary capi_manifests capi_controller a_binary a_manifests a_controller"
	p := prepared(t, dir)
	fixture.Equal(t, resourceNames(p), names)
	fixture.Equal(t, slices.Contains(p.Watch, p.Providers[0].Downloads[0].Path), true)

	downloaded := fixture.Dir(t, strings.Replace(checkout(".", map[string]string{".": "cluster-api"}),
		"--leader-elect", "'--topology=${CLUSTER_TOPOLOGY:=false}'", 1))
	fixture.Check(t, release.NoteModule(capi+"@v1.13.4", downloaded))
	p = prepared(t, dir)
	fixture.Equal(t, resourceNames(p), names)
	fixture.Equal(t, p.Providers[0].Version, "v1.13.4")
	fixture.Contains(t, fixture.Read(t, p.Providers[0].Files[0]), "--topology=true")
	fixture.Lacks(t, strings.Join(p.Watch, "\n"), downloaded)
	fixture.Equal(t, resource(t, p, "capi_binary").Watch, []string{dir + "/go.mod"})

	t.Setenv("CLUSTER_TOPOLOGY", "false")
	fixture.Contains(t, fixture.Read(t, prepared(t, dir).Providers[0].Files[0]), "--topology=false")
}

func TestACoreOfAnotherMinorVersionIsAWarning(t *testing.T) {
	for version, want := range map[string]string{
		"v1.10.9": "",
		"v1.9.0":  "a is built with Cluster API v1.10.1, but the core is v1.9; unless",
		"v1.13.4": "the core is v1.13, whose contract is v1beta2 and not v1beta1; unless you mean that, set capi_version: v1.10.1",
	} {
		got := warnings(prepared(t, requiring(t, "require "+capi+" v1.10.1", "providers: {a: {type: other}}\ncapi_version: "+version)))
		fixture.Contains(t, got, want)
		fixture.Equal(t, got == "", want == "")
	}
}

func TestWhatAnEmbeddedClusterCannotRunIsSaid(t *testing.T) {
	const sidekick = "---\n{apiVersion: apps/v1, kind: Deployment, metadata: {name: sidekick}, spec: {template: {spec: {containers: [{name: b, image: b}]}}}}"
	p := prepared(t, one(t, "management_cluster: embedded\nrun: pod", more("a", webhook+sidekick)))
	fixture.Equal(t, resourceNames(p), "provider_crd cluster_watch a_binary a_manifests a_controller")
	fixture.Contains(t, warnings(p), "tilt-settings.yaml:5: `run: pod` is ignored", "Deployment sidekick will not run")
}
