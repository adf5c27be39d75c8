//go:build e2e

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/test/internal/harness"
)

// declared is a resource as `tilt alpha tiltfile-result` shows it.
type declared struct {
	Name                 string
	ResourceDependencies []string
	TriggerMode          int
	Labels               map[string]string
	ImageTargets         []struct {
		Selector     string
		BuildDetails struct {
			DockerfileContents string
			Args               []string
		}
		LiveUpdateSpec struct {
			Syncs []struct{ LocalPath, ContainerPath string }
			Execs []struct{ Args []string }
		}
	}
	DeployTarget struct {
		ApplyCmd                struct{ Args []string }
		ImageMaps               []string
		Links                   []struct{ Name string }
		PortForwardTemplateSpec struct{ Forwards []forward }
	}
}

type forward struct {
	LocalPort, ContainerPort int
	Host                     string
}

// evaluate runs the Tiltfile with no cluster and no container engine.
func evaluate(p *harness.Project) (resources map[string]declared, watched []string) {
	p.T.Helper()
	output, err := p.Command("tilt", "alpha", "tiltfile-result").Bytes(context.Background())
	fixture.Check(p.T, err)
	var result struct {
		Manifests   []declared
		ConfigFiles []string
	}
	fixture.Check(p.T, json.Unmarshal(output, &result))
	resources = map[string]declared{}
	for _, resource := range result.Manifests {
		resources[resource.Name] = resource
	}
	return resources, result.ConfigFiles
}

func TestExampleSettingsInTilt(t *testing.T) {
	settings := fixture.Read(t, filepath.Join(harness.Checkout(), "tilt-settings.example.yaml"))
	p := harness.New(t, "-- tilt-settings.yaml --\n"+settings).WithExamples()
	resources, watched := evaluate(p)
	fixture.Equal(t, len(resources), 7)

	ipam := resources["ipam-example_controller"]
	fixture.Equal(t, ipam.ResourceDependencies, []string{"provider_crd", "cert_manager", "ipam-example_binary"})
	fixture.Equal(t, resources["greeter_controller"].ResourceDependencies, []string{"provider_crd", "greeter_binary"})
	fixture.Equal(t, resources["ipam-example_binary"].Labels, map[string]string{"IPAM-example": "IPAM-example"})
	fixture.Equal(t, ipam.DeployTarget.PortForwardTemplateSpec.Forwards, []forward{{30001, 30000, "127.0.0.1"}})
	fixture.Equal(t, len(ipam.DeployTarget.ImageMaps), 1)

	image := ipam.ImageTargets[0]
	fixture.Equal(t, image.Selector, "localhost/ipam-example")
	fixture.Contains(t, image.BuildDetails.DockerfileContents, "USER 65532:65532")
	fixture.Lacks(t, image.BuildDetails.DockerfileContents, "RUN", "ADD http")
	fixture.Equal(t, image.LiveUpdateSpec.Syncs[0].LocalPath, ".tiltbuild/bin/ipam-example/manager")
	fixture.Equal(t, image.LiveUpdateSpec.Syncs[0].ContainerPath, "/tilt-live/incoming")
	fixture.Equal(t, image.LiveUpdateSpec.Execs[0].Args, []string{"/tilt-supervisor", "reload"})

	fixture.Equal(t, slices.Contains(watched, p.Path("examples/ipam-example/config/default/webhook.yaml")), true)
	fixture.Equal(t, slices.Contains(watched, p.Path("examples/ipam-example/main.go")), false)
	fixture.Equal(t, slices.Contains(watched, p.Path(".tiltbuild/plan.json")), false)
}

func TestSettingsThatShapeTilt(t *testing.T) {
	p := harness.New(t, fixture.Provider("other-a"), fixture.Provider("other-own-yaml"), fixture.Settings(`build_engine: podman
default_registry: localhost:5000
trigger_mode: manual
debug: {other-a: {metrics_port: 40001, profiler_port: 40002}}
providers: {other-own-yaml: {apply_provider_yaml: false}}
deploy_observability: [prometheus, alloy, loki]
additional_kustomizations: {extras: extras}`, "other-a", "other-own-yaml"), `
-- go.mod --
module sigs.k8s.io/cluster-api
-- hack/observability/prometheus/kustomization.yaml --
-- hack/observability/alloy/kustomization.yaml --
-- hack/observability/loki/kustomization.yaml --
-- extras/kustomization.yaml --
configMapGenerator: [{name: extra}]
-- other-a/templates/cluster-template-a "b';$(c).yaml --
-- other-a/templates/clusterclass-quick.yaml --
-- other-a/config/default/more.yaml --
{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {from: "${FROM_TILT_D}"}}
-- tilt.d/mine --
os.putenv("FROM_TILT_D", "put by " + os.getenv("CAPI_KIND_CLUSTER_NAME"))
local_resource("mine", "true", resource_deps = ["other-a_controller"])
k8s_yaml("../other-own-yaml/config/default/manager.yaml")
`)
	resources, _ := evaluate(p)
	controller := resources["other-a_controller"]
	fixture.Contains(t, strings.Join(controller.ImageTargets[0].BuildDetails.Args, " "), "image other-a")
	fixture.Equal(t, controller.ImageTargets[0].Selector, "example.com/other-a")
	fixture.Equal(t, controller.DeployTarget.PortForwardTemplateSpec.Forwards, []forward{{40001, 8080, "127.0.0.1"}, {40002, 6060, "127.0.0.1"}})
	fixture.Equal(t, len(controller.DeployTarget.Links), 2)
	const manualWithAutoInit = 1
	fixture.Equal(t, controller.TriggerMode, manualWithAutoInit)

	fixture.Equal(t, resources["prometheus"].DeployTarget.PortForwardTemplateSpec.Forwards, []forward{{9090, 9090, "127.0.0.1"}})
	fixture.Equal(t, resources["alloy"].ResourceDependencies, []string{"loki"})
	fixture.Equal(t, resources["mine"].ResourceDependencies, []string{"other-a_controller"})
	fixture.Equal(t, resources["other-own-yaml"].ImageTargets[0].Selector, "example.com/other-own-yaml")
	for _, name := range []string{"extras", "other-a.templates", "other-a.clusterclasses", "quick.clusterclass", "a--b----c"} {
		fixture.Equal(t, resources[name].Name, name)
	}
	fixture.Contains(t, fixture.Read(t, p.Path(".tiltbuild/yaml/other-a.provider.yaml")), "from: put by capi-test")
}

func TestLoadedAsAnExtension(t *testing.T) {
	p := harness.New(t, fixture.Provider("other-a"), fixture.Settings("", "other-a"), fmt.Sprintf(`-- Tiltfile --
v1alpha1.extension_repo(name = "tilt-prepare", url = %q)
v1alpha1.extension(name = "tilt-prepare", repo_name = "tilt-prepare", repo_path = ".")
load("ext://tilt-prepare", "tilt_prepare")
tilt_prepare()
`, "file://"+harness.Checkout()))
	resources, _ := evaluate(p)
	fixture.Equal(t, resources["other-a_controller"].DeployTarget.ApplyCmd.Args[0], harness.Binary())
}

func TestContextGuard(t *testing.T) {
	p := harness.New(t, fixture.Provider("other-a"), fixture.Settings("", "other-a"), "-- tilt.d/mine --\nlocal(\"touch ../included\")\n")
	p.StartCluster()
	p.Fails("tilt ci --port=0", "is not a local cluster", "allowed_contexts")
	_, err := os.Stat(p.Path("included"))
	fixture.Fails(t, err, "no such file")
	for _, verb := range []string{"apply --inventory-crd", "apply other-a --image=x", "delete other-a", "template delete --all"} {
		p.Fails("tilt-prepare "+verb, "is not a local cluster")
	}
	fixture.Equal(t, p.Get("crds", "{.items[*].metadata.name}"), "")
	fixture.Lacks(t, p.Get("namespaces", "{.items[*].metadata.name}"), "other-a", "tilt-prepare")
}
