package prepare

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/provider"
)

const webhook = `---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: a}
webhooks: [{name: a.example.com, clientConfig: {caBundle: Cg==, service: {name: a, namespace: a-system}}}]
---
{apiVersion: v1, kind: Service, metadata: {name: a, namespace: a-system}, spec: {selector: {app: a}, ports: [{port: 443, targetPort: 9443}]}}
---
{apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: a, namespace: a-system}, spec: {secretName: cert}}
`

func TestInventory(t *testing.T) {
	dir := one(t, "", more("a", fixture.CRD("Pool", "ipam.cluster.x-k8s.io", "v1")),
		"-- a/metadata.yaml --\nreleaseSeries: [{major: 1, minor: 9}, {major: 1, minor: 10}, {major: 0, minor: 11}]")
	edit(t, dir, manager, "apiVersion: v1\nkind: Namespace\nmetadata:\n  name: a-system\n", "")
	p := prepared(t, dir)
	var entry manifest.InventoryEntry
	fixture.Check(t, object(t, p, "Provider").Get(&entry))
	fixture.Equal(t, fmt.Sprint(entry.Namespace, " ", entry.Name, " ", entry.ProviderName, " ", entry.Type, " ", entry.Version), "a-system ipam-a a IPAMProvider v1.10.99")
	fixture.Equal(t, entry.Labels[manifest.CoreLabel], "inventory")
	fixture.Equal(t, object(t, p, "Deployment").GetLabels(), map[string]string{manifest.ProviderLabel: "ipam-a", manifest.ClusterctlLabel: ""})
	fixture.Equal(t, container(t, p, "a", "manager").Pod.Labels, map[string]string{"app": "a"})

	edit(t, dir, "a/tilt-provider.yaml", "config:", "config:\n  version: \"8.0\"")
	fixture.Equal(t, object(t, prepared(t, dir), "Provider").Text("version"), "v8.0.0")
}

func TestOtherStaysOutOfTheInventory(t *testing.T) {
	p := prepared(t, one(t, "", more("a", fixture.CRD("A", "bootstrap.cluster.x-k8s.io", "v1")+fixture.CRD("B", "controlplane.cluster.x-k8s.io", "v1"))))
	fixture.Equal(t, p.Providers[0].Type, provider.Other)
	fixture.Contains(t, warnings(p), "set `type` in its config to bootstrap, control-plane or other")
	fixture.Equal(t, object(t, p, "Provider"), nil)
	fixture.Equal(t, object(t, p, "CustomResourceDefinition").GetLabels(), map[string]string{manifest.ClusterctlLabel: ""})
	fixture.Equal(t, object(t, p, "Deployment").GetLabels(), nil)
}

func TestOnlyTheControllerIsPatched(t *testing.T) {
	second := "{apiVersion: apps/v1, kind: Deployment, metadata: {name: second}, spec: {replicas: 3, template: {spec: {containers: [{name: manager, image: theirs}]}}}}"
	dir := one(t, "", more("a", second))
	edit(t, dir, "a/tilt-provider.yaml", "example.com/a", "example.com/a:latest")
	edit(t, dir, manager, "      - name: manager\n", "      - {name: sidecar, image: proxy}\n      - name: controller\n        livenessProbe: {}\n        startupProbe: {}\n")
	edit(t, dir, manager, "a:v1", "a@sha256:abc")
	p := prepared(t, dir)
	patched := container(t, p, "a", "controller")
	fixture.Equal(t, patched.Command,
		[]string{"/tilt-supervisor", "serve", "--wait-for-tilt", "--ready-url=http://127.0.0.1:9440/readyz", "--"})
	fixture.Equal(t, patched.Args, []string{"--leader-elect=false"})
	fixture.Equal(t, patched.LivenessProbe == nil && patched.StartupProbe == nil && patched.ReadinessProbe.Exec != nil, true)
	fixture.Equal(t, container(t, p, "a", "sidecar").Command, nil)
	untouched := container(t, p, "second", "manager")
	fixture.Equal(t, fmt.Sprint(untouched.Image, untouched.Command, untouched.Object.Object["spec"].(map[string]any)["replicas"]), "theirs[] 3")
}

func TestAnImageThatDiffersIsNeverRunInSilence(t *testing.T) {
	dir := one(t, "providers: {a: {image: controller}}")
	p := prepared(t, dir)
	fixture.Equal(t, container(t, p, "a", "manager").Command[0], "/tilt-supervisor")
	fixture.Contains(t, warnings(p), "no container has the image controller")

	edit(t, dir, manager, "      - name: manager\n", "      - {name: first, image: b, args: [--leader-elect]}\n      - name: second\n")
	fixture.Fails(t, attempt(t, dir).Err(), "ambiguous", "container first", "container second")
}

func TestAnInitContainerWithTheControllersImageIsNamed(t *testing.T) {
	dir := one(t, "")
	edit(t, dir, manager, "      containers:\n",
		"      initContainers: [{name: migrate, image: 'example.com/a:v1'}, {name: sleep, image: busybox}]\n      containers:\n")
	said := warnings(prepared(t, dir))
	fixture.Contains(t, said, "container migrate", "is an init container with the controller's image")
	fixture.Lacks(t, said, "container sleep")
}

func TestTwoWorkloadsOfOneImage(t *testing.T) {
	p := prepared(t, one(t, "", more("a", "{apiVersion: apps/v1, kind: Deployment, metadata: {name: a-controller-manager}, "+
		"spec: {template: {spec: {containers: [{name: manager, image: example.com/a, args: [--leader-elect]}]}}}}")))
	fixture.Equal(t, p.Providers[0].Controller.Name, "a-controller-manager")
	fixture.Contains(t, warnings(p), "Deployment a-system/a, container manager (image example.com/a:v1) is not patched")
}

func TestWhatThePatchDropsIsSaid(t *testing.T) {
	dir := one(t, "providers: {a: {type: other}}")
	edit(t, dir, manager, "args: [--leader-elect]", `command: [/bin/sh, -c, 'exec /manager --name="a b"']`)
	p := prepared(t, dir)
	fixture.Equal(t, container(t, p, "a", "manager").Args, []string{"--name=a b"})
	fixture.Equal(t, p.Findings, nil)

	edit(t, dir, manager, "exec /manager", "setup && /manager")
	edit(t, dir, manager, "        command:", "        misplaced: true\n        command:")
	p = prepared(t, dir)
	fixture.Equal(t, container(t, p, "a", "manager").Args, nil)
	fixture.Contains(t, warnings(p), "starts through a shell script", `"misplaced"`)
}

func TestDebugging(t *testing.T) {
	dir := one(t, "debug: {a: {port: 30001, continue: false, profiler_port: 30002}}\nextra_args: {a: [--enable-leader-election=true, \"--x=$(A) 'b';\\nc\"]}", more("a", webhook))
	edit(t, dir, manager, "        args:", "        resources: {limits: {cpu: 1}}\n        securityContext: {privileged: true}\n        command: [/bin/a, serve]\n        args:")
	p := prepared(t, dir)
	c := container(t, p, "a", "manager")
	fixture.Equal(t, c.Args, []string{"serve", "--leader-elect=false", "--enable-leader-election=false", "--x=$$(A) 'b';\nc", "--profiler-address=127.0.0.1:6060"})
	fixture.Contains(t, strings.Join(c.Command, " "), "--debug --wait-for-debugger")
	fixture.Equal(t, c.Resources.Limits, nil)
	fixture.Equal(t, c.ReadinessProbe.Exec.Command, []string{"/tilt-supervisor", "ready"})
	fixture.Equal(t, *c.SecurityContext.RunAsUser, 0)
	hook := object(t, p, "ValidatingWebhookConfiguration").Webhooks()[0]
	fixture.Equal(t, hook.Object["timeoutSeconds"], any(int64(30)))
	fixture.Equal(t, hook.ClientConfig().CABundle, "")
}

func TestHostNeedsNoImageAndNoCertManager(t *testing.T) {
	dir := one(t, "run: pod", more("a", webhook))
	fixture.Equal(t, resourceNames(prepared(t, dir)), "provider_crd cluster_watch cert_manager a_binary a_controller")

	edit(t, dir, "tilt-settings.yaml", "run: pod", "deploy_cert_manager: false")
	fixture.Equal(t, resourceNames(prepared(t, dir)), "provider_crd cluster_watch a_binary a_controller")

	edit(t, dir, "tilt-settings.yaml", "deploy_cert_manager: false", "run: host")
	p := prepared(t, dir)
	fixture.Equal(t, resourceNames(p), "provider_crd cluster_watch a_binary a_manifests a_controller")
	fixture.Equal(t, p.Providers[0].Controller.WebhookPort, 9443)
	fixture.Contains(t, fixture.Read(t, p.Providers[0].Files[0]), "replicas: 0")
}

func TestVariables(t *testing.T) {
	t.Setenv("FROM_ENV", "env")
	t.Setenv("FROM_BOTH", "env")
	dir := one(t, "kustomize_substitutions: {FROM_BOTH: \"it's\\nmine: too\"}", more("a", `
{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {a: "${FROM_ENV}", b: "${FROM_BOTH}", c: "${CREDENTIALS}", d: "$$(KEPT)"}}
`+fixture.CRD("A", "example.com", "v1")+"        description: costs $$5"))
	p := prepared(t, dir)
	var data map[string]*string
	fixture.Check(t, object(t, p, "Secret").Get(&data, "stringData"))
	fixture.Equal(t, data, map[string]*string{"a": new("env"), "b": new("it's\nmine: too"), "c": new(""), "d": new("$(KEPT)")})
	fixture.Contains(t, warnings(p), "a: ${CREDENTIALS} has no value", "kustomize_substitutions")
	fixture.Contains(t, fixture.Read(t, p.Providers[0].Files[0]), "costs $5")

	before := container(t, p, "a", "manager").Pod.Annotations
	t.Setenv("CREDENTIALS", "new")
	fixture.Equal(t, fmt.Sprint(container(t, prepared(t, dir), "a", "manager").Pod.Annotations) != fmt.Sprint(before), true)
}

func TestManifestsOnlyAndBuildOnly(t *testing.T) {
	p := prepared(t, one(t, "", "-- a/tilt-provider.yaml --\nname: a\n-- a/main.go --"))
	fixture.Equal(t, resourceNames(p), "provider_crd cluster_watch a_controller")
	fixture.Equal(t, container(t, p, "a", "manager").Image, "example.com/a:v1")
	fixture.Contains(t, warnings(p), "runs as released")

	p = prepared(t, one(t, "providers: {a: {apply_provider_yaml: false, kustomize_folder: missing}}"))
	fixture.Equal(t, resourceNames(p), "provider_crd cluster_watch a_binary")
	fixture.Equal(t, resource(t, p, "a_binary").Image.Ref, "example.com/a")
}

func TestPathsInAProviderFile(t *testing.T) {
	dir := one(t, "", `-- a/tilt-provider.yaml --
name: a
config: {image: example.com/a, context: sub, kustomize_folder: /config/default, live_reload_deps: [missing], additional_resources: [/extra.yaml]}
-- a/sub/extra.yaml --
{apiVersion: v1, kind: ConfigMap, metadata: {name: "extra"}}
-- a/sub/cmd/main.go --
-- a/go.mod --
module a
replace b => ../b
`)
	p := prepared(t, dir)
	fixture.Equal(t, p.Providers[0].Build.Main, dir+"/a/sub/cmd")
	fixture.Equal(t, resource(t, p, "a_binary").Watch, []string{dir + "/a", dir + "/b"})
	fixture.Equal(t, object(t, p, "ConfigMap").GetName(), "extra")
}

func TestDockerCommandsGetTheirStages(t *testing.T) {
	dir := one(t, "providers: {a: {additional_docker_helper_commands: RUN get it, additional_docker_build_commands: COPY --from=tilt-helper it .}}", "-- a/go.mod --\nmodule a\ngo 1.25.3")
	fixture.Contains(t, fixture.Read(t, resource(t, prepared(t, dir), "a_controller").Image.Dockerfile),
		"FROM docker.io/library/golang:1.25 AS tilt-helper\nRUN get it\nFROM docker.io/library/golang:1.25 AS tilt\n",
		"COPY --from=tilt-helper it .\nUSER 65532:65532")
	fixture.Contains(t, fixture.Read(t, resource(t, prepared(t, one(t, "base_image: mine")), "a_controller").Image.Dockerfile), "FROM mine AS tilt")
}

func TestAFailedProviderKeepsItsResourcesAndWatches(t *testing.T) {
	dir := fixture.Dir(t, fixture.Provider("a"), fixture.Provider("b"), fixture.Settings("", "a", "b"))
	edit(t, dir, "a/config/default/kustomization.yaml", "more.yaml", "generated.yaml")
	p := attempt(t, dir)
	missing := dir + "/a/config/default/generated.yaml"
	fixture.Fails(t, p.Err(), "kustomization.yaml:3: "+missing+" does not exist", "make generate")
	fixture.Equal(t, p.Provider("b").Objects, 2)
	fixture.Equal(t, resourceNames(p), "provider_crd cluster_watch a_binary a_controller b_binary b_controller")
	fixture.Contains(t, strings.Join(p.Watch, "\n"), missing)
}
