package prepare

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

func two(t *testing.T, settings string, archives ...string) string {
	return fixture.Dir(t, append([]string{fixture.Provider("a"), fixture.Provider("b"), fixture.Settings(settings, "a", "b")}, archives...)...)
}

// checkout returns a cluster-api checkout with a provider in each of the folders, which map to its label.
func checkout(root string, labels map[string]string) string {
	archive := "-- " + root + "/go.mod --\nmodule sigs.k8s.io/cluster-api\n"
	for folder, label := range labels {
		_, manifests, _ := strings.Cut(fixture.Provider(label), "manager.yaml --\n")
		archive += fmt.Sprintf("-- %s/%s/config/default/kustomization.yaml --\nresources: [m.yaml]\nlabels: [{pairs: {cluster.x-k8s.io/provider: %s}}]\n-- %[1]s/%[2]s/config/default/m.yaml --\n%[4]s", root, folder, label, manifests)
	}
	return archive
}

func TestBuiltInProviders(t *testing.T) {
	dir := fixture.Dir(t, checkout(".", map[string]string{"core": "cluster-api", "test/infrastructure/docker": "infrastructure-docker"}))
	p := prepared(t, dir)
	fixture.Equal(t, resourceNames(p), "provider_crd cluster_watch capi_binary capi_controller capd_binary capd_controller")
	fixture.Equal(t, resource(t, p, "capd_controller").After, []string{"provider_crd", "capi_controller", "capd_binary"})
	fixture.Equal(t, p.Provider("core").Context, dir+"/core")

	fixture.Write(t, dir+"/tilt-settings.yaml", "enable_providers: [in-memory]")
	refused(t, dir, "tilt-settings.yaml:1", `has no provider "in-memory"`)

	old := fixture.Dir(t, checkout("capi", map[string]string{".": "cluster-api", "test/infrastructure/inmemory": "infrastructure-in-memory"}),
		"-- tilt-settings.json --\n"+`{"provider_repos": ["capi"], "enable_providers": ["in-memory", "core"]}`)
	p = prepared(t, old)
	fixture.Equal(t, p.ProviderNames(), []string{"core", "in-memory"})
	fixture.Equal(t, p.Provider("core").Context, old+"/capi")
}

func TestTheCoreComesFromARelease(t *testing.T) {
	t.Setenv("TILT_PREPARE_CACHE", t.TempDir())
	dir := fixture.Dir(t, fixture.Provider("a")) + "/a"
	refused(t, dir, "no source for the core", "capi_version", "enable_core_provider")

	fixture.Write(t, dir+"/go.mod", "module a\nrequire sigs.k8s.io/cluster-api v1.9.3-0.20250101000000-abcdefabcdef")
	p := prepared(t, dir)
	fixture.Equal(t, p.ProviderNames(), []string{"core", "a"})
	fixture.Contains(t, p.Providers[0].Downloads[0].URL, "/v1.9.2/core-components.yaml")
	fixture.Contains(t, strings.Join(p.Watch, "\n"), p.Providers[0].Downloads[0].Path)
	fixture.Equal(t, resource(t, p, "capi_controller").After, []string{"provider_crd", "cert_manager", "capi_release"})

	fixture.Extract(t, dir, "-- tilt-settings.yaml --\ncapi_version: 1.8.0\ncapi_url: out\n-- out/core-components.yaml --\n"+
		"{apiVersion: v1, kind: Namespace, metadata: {name: capi, labels: {cluster.x-k8s.io/provider: cluster-api}}}")
	core := prepared(t, dir).Provider("core")
	fixture.Equal(t, fmt.Sprint(core.Type, " ", core.Version, " ", core.Objects), "CoreProvider v1.8.0 1")
}

func TestRepoPaths(t *testing.T) {
	home := fixture.Dir(t)
	t.Setenv("HOME", home)
	fixture.Extract(t, home+"/my répos", fixture.Provider("a"))
	dir := fixture.Dir(t, "-- tilt-settings.yaml --\nenable_core_provider: false\nenable_providers: [a, a]\nprovider_repos: ['~/my répos/a/', link]")
	fixture.Check(t, os.Symlink(home+"/my répos/a", dir+"/link"))
	p := prepared(t, dir)
	fixture.Equal(t, p.ProviderNames(), []string{"a"})
	fixture.Equal(t, p.Providers[0].Context, home+"/my répos/a")
}

func TestMistakesAcrossFilesAreReportedTogether(t *testing.T) {
	dir := two(t, "debug: {a: {port: 30001}, b: {metrics_port: 30001}}\nrun: nowhere")
	edit(t, dir, "tilt-settings.yaml", "enable_providers: [a, b]", "enable_providers: [a, b, bb]")
	refused(t, dir, ":3: the provider \"bb\" is unknown", `did you mean "b"?`, ":4: debug.a.port and debug.b.metrics_port are both 30001", ":5: run cannot be")

	refused(t, two(t, "", "-- b/tilt-provider.yaml --\nname: a"), "b/tilt-provider.yaml:1", "also defined in", "a/tilt-provider.yaml:1")
	refused(t, fixture.Dir(t, fixture.Settings("", "gone")), "tilt-settings.yaml:2", "gone does not exist")
}

func TestSettingsOfDisabledProvidersAreNoMistake(t *testing.T) {
	p := prepared(t, fixture.Dir(t, fixture.Provider("other-one"),
		fixture.Settings("extra_args: {docker: --v=2, other-on: --v=2}\ndebug: {docker: {port: 1}, other-one: {port: 1}}", "other-one")))
	fixture.Equal(t, len(p.Findings), 1)
	fixture.Contains(t, warnings(p), "extra_args.other-on is ignored", `did you mean "other-one"?`)
}

func TestAProviderDefinedInTheSettings(t *testing.T) {
	dir := fixture.Dir(t, fixture.Provider("a"), "-- tilt-settings.yaml --\nenable_core_provider: false\nenable_providers: other-a\nproviders: {other-a: {context: a, image: example.com/a}}")
	fixture.Check(t, os.Remove(dir+"/a/tilt-provider.yaml"))
	fixture.Equal(t, prepared(t, dir).Provider("other-a").Controller.Name, "a")
}

func TestNamesStayUnique(t *testing.T) {
	p := prepared(t, two(t, "providers: {a: {label: Same}, b: {label: same, image: example.com/a}}\ntemplate_dirs: {a: [a/templates, vm]}", `
-- a/templates/cluster-template.yaml --
-- a/templates/cluster-template-big.yaml --
-- a/templates/notes.yaml --
-- vm/cluster-template.yaml --
-- b/templates/cluster-template.yaml --
-- b/templates/clusterclass-big.yaml --
`))
	fixture.Equal(t, resourceNames(p), "provider_crd cluster_watch same_binary same_controller Same.templates big a-templates-default a-vm-default "+
		"b_binary b_controller b.templates b-default b.clusterclasses big.clusterclass")
	fixture.Equal(t, p.Providers[0].Build.Image != p.Providers[1].Build.Image, true)
}

func TestSharedObjectsAreAppliedOnce(t *testing.T) {
	crd := fixture.CRD("Shared", "example.com", "v1")
	dir := two(t, "providers: {a: {type: addon, version: v1.0.0}, b: {type: ipam, version: v1.0.0}}",
		more("a", crd), more("b", strings.Replace(crd, "type: object", `type: "object"`, 1)))
	p := prepared(t, dir)
	fixture.Equal(t, p.Providers[0].Shared, nil)
	fixture.Equal(t, p.Providers[1].Shared, []string{"apiextensions.k8s.io/CustomResourceDefinition//shareds.example.com"})
	fixture.Equal(t, warnings(p), "")

	edit(t, dir, "b/config/default/more.yaml", `"object"`, "string")
	fixture.Contains(t, warnings(prepared(t, dir)), "a and b both ship CustomResourceDefinition shareds.example.com, and theirs differ")
}

func TestObjectsWithNoNamespaceAreEachProvidersOwn(t *testing.T) {
	const role = "{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: leader-election}}"
	fixture.Equal(t, prepared(t, two(t, "", more("a", role), more("b", role))).Providers[1].Shared, nil)
}

func TestDuplicateProvidersAreRejected(t *testing.T) {
	fixture.Fails(t, attempt(t, two(t, "providers: {a: {type: core}, b: {type: core}}")).Err(), "a and b are both cluster-api in clusterctl's inventory")
	fixture.Fails(t, attempt(t, two(t, "providers: {b: {kustomize_folder: ../a/config/default}}")).Err(), "a and b are both Deployment a-system/a")
}

func TestAddonMistakes(t *testing.T) {
	refused(t, one(t, "deploy_observability: [grafana]\nadditional_kustomizations: {a_binary: x}"), ":4: grafana comes from a cluster-api checkout", `:5: the name "a_binary"`)
	refused(t, one(t, "deploy_observability: [graphana]", checkout(".", nil), "-- hack/observability/grafana/kustomization.yaml --"), `did you mean "grafana"?`)
}
