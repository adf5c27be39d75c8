//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/cluster/embedded"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/test/internal/harness"
)

// writeManyTemplates writes flavor00 to flavor11, each of which lacks a variable.
func writeManyTemplates(p *harness.Project, folder string) {
	for i := range 12 {
		p.Write(fmt.Sprintf("%s/cluster-template-flavor%02d.yaml", folder, i), "{apiVersion: v1, kind: ConfigMap, metadata: {name: '${NEEDED}'}}")
	}
}

// Many templates get their resources once the provider is ready, except for those that the user names.
func TestManyTemplatesComeLate(t *testing.T) {
	p := tinyClone(t, "many")
	writeManyTemplates(p, "templates")
	p.Write("tilt.d/own", `local_resource("own", "true", resource_deps = ["flavor03"])`)
	p.Replace("tilt-provider.yaml", "config:\n", "config:\n  generate: {command: 'until [ -e .git/go ]; do sleep 0.1; done', paths: [go.mod]}\n")
	tilt := p.StartTilt("tilt-prepare", "up")

	t.Log("The first build starts without them")
	p.AwaitState("building", "")
	fixture.Eventually(t, "Tilt builds", func() bool { return tilt.Resources()[tinyBinary].UpdateStatus == "in_progress" })
	resources := tilt.Resources()
	fixture.Equal(t, resources["flavor11"].UpdateStatus, "")
	fixture.Equal(t, resources["flavor03"].UpdateStatus, "none")
	fixture.Equal(t, resources["own"].UpdateStatus, "pending")

	t.Log("A script that has waited finds them, and the controller was started once")
	p.Write(".git/go", "")
	p.Settles("ready")
	tilt.Expect("needs values for NEEDED", func() { tilt.Run("trigger", "flavor11") })
	tilt.Expect("needs values for NEEDED", func() { tilt.Press("flavor00:apply", nil) })
	fixture.Equal(t, strings.Count(tilt.String(), "other-a is ready"), 1)
	fixture.Lacks(t, tilt.String(), "dependency ignored")

	t.Log("A later load keeps them")
	tilt.Expect("Successfully loaded Tiltfile", func() { p.Write("tilt.d/own", "") })
	tilt.AwaitRed("flavor11")
	p.Run("tilt-prepare", "stop")

	t.Log("They also come if the provider is broken")
	p.Write("main.go", "package main\n\nbroken")
	tilt = p.StartTilt("tilt-prepare", "up")
	p.AwaitState("failed", "")
	p.Settles("failed")
	tilt.Expect("needs values for NEEDED", func() { tilt.Run("trigger", "flavor11") })
}

func TestManyTemplatesUnderAPlainTilt(t *testing.T) {
	p := harness.New(t, tiny("other-a"), fixture.Settings(harness.AllowLoopback+"run: host\ntrigger_mode: manual", "other-a"))
	writeManyTemplates(p, "other-a/templates")
	p.StartCluster()

	t.Log("Tilt's arguments may name one, and the others come though all else is disabled")
	tilt := p.StartTilt("tilt", "up", "--stream", "flavor05")
	fixture.Eventually(t, "the others have come", func() bool { return tilt.Resources()["flavor11"].UpdateStatus != "" })
	fixture.Lacks(t, tilt.String(), "could not be found")
	tilt.Stop()

	t.Log("Their load needs no click")
	tilt = p.Up()
	tilt.Await("other-a is ready")
	p.Settles("ready")
	tilt.Expect("needs values for NEEDED", func() { tilt.Run("trigger", "flavor11") })
	tilt.Stop()

	p.Run("tilt", "ci", fmt.Sprint("--port=", harness.FreePort()))
	p.Run("tilt", "down")
}

func TestTemplateButtons(t *testing.T) {
	const secret = "hunter2-of-a-template"
	p := harness.New(t, fixture.Provider("acme"), fixture.Settings(harness.AllowLoopback+`templates:
  acme/small:
    variables: {LOGIN: `+secret+`}
    before: echo "before with $LOGIN" | tee before.txt
    after: [sh, -c, 'echo "$NAMESPACE $REGION $(kubectl config current-context)" >"after-$CLUSTER_NAME.txt"']`, "acme"), `
-- acme/tilt-provider.yaml --
name: acme
-- acme/config/default/manager.yaml --
{apiVersion: v1, kind: Namespace, metadata: {name: acme}}
-- acme/templates/clusterclass-quick.yaml --
{apiVersion: cluster.x-k8s.io/v1beta2, kind: ClusterClass, metadata: {name: quick}}
-- acme/templates/cluster-template-small.yaml --
apiVersion: v1
kind: Secret
metadata: {name: "${CLUSTER_NAME}-login"}
stringData: {login: "${LOGIN}"}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata: {name: "${CLUSTER_NAME}", finalizers: [example.com/machines]}
spec: {region: "${REGION}", zone: "${ZONE}", replicas: ${WORKER_MACHINE_COUNT}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: identity, namespace: acme}}
`)
	cluster := p.StartCluster()
	tilt := p.Up()
	tilt.AwaitGreen()

	t.Log("All missing variables are named before anything runs")
	tilt.Expect("needs values for REGION, ZONE", func() { tilt.Press("small:apply", nil) })
	_, err := os.Stat(p.Path("before.txt"))
	fixture.Fails(t, err, "no such file")

	t.Log("The button waits for a CRD that arrives late, and runs the after command once the cluster answers")
	inputs := map[string]string{"NAMESPACE": "team", "REGION": "north; $(x)", "ZONE": "a"}
	tilt.Expect("does not serve Cluster", func() { tilt.Press("small:apply", inputs) })
	fixture.Equal(t, p.Get("secrets --all-namespaces", "{.items}"), "[]")
	tilt.Expect("has no kubeconfig yet", func() {
		fixture.Check(t, p.Apply(fixture.CRD("Cluster", "cluster.x-k8s.io", "v1beta2")+
			strings.ReplaceAll(fixture.CRD("ClusterClass", "cluster.x-k8s.io", "v1beta2"), "classs", "classes")))
	})
	name := p.Get("clusters --namespace=team", "{.items[*].metadata.name}")
	fixture.Contains(t, name, "small-")
	fixture.Equal(t, p.Get("cluster "+name+" --namespace=team", "{.spec}"), `{"region":"north; $(x)","replicas":1,"zone":"a"}`)
	secretOf := []string{"secret", "generic", name + "-kubeconfig", "--namespace=team"}
	tilt.Expect("the API server of "+name+" is not ready", func() {
		unanswered := fixture.Kubeconfig("early", fmt.Sprint("https://127.0.0.1:", harness.FreePort()))
		p.Run(append([]string{"kubectl", "create", "--from-literal=value=" + unanswered}, secretOf...)...)
	})
	p.Run("kubectl", "delete", "secret", name+"-kubeconfig", "--namespace=team")
	p.Write("workload", strings.ReplaceAll(fixture.Read(t, cluster.Kubeconfig), embedded.Context, "workload"))
	p.Run(append([]string{"kubectl", "create", "--from-file=value=workload"}, secretOf...)...)
	fixture.Eventually(t, "the after command has run", func() bool {
		text, _ := os.ReadFile(p.Path("after-" + name + ".txt"))
		return string(text) == "team north; $(x) workload\n"
	})
	fixture.Equal(t, fixture.Read(t, p.Path("before.txt")), "before with "+secret+"\n")
	tilt.Expect(".tiltbuild/kubeconfig/team_"+name, func() { tilt.Press("small:kubeconfig", nil) })

	t.Log("A second cluster shares an object, which stays while either exists")
	tilt.Expect("has no kubeconfig yet", func() {
		tilt.Press("small:apply", map[string]string{"CLUSTER_NAME": "named", "REGION": "r", "ZONE": "z"})
	})
	tilt.Expect("still held by example.com/machines", func() { tilt.Press("small:delete", map[string]string{"NAMESPACE": "team"}) })
	login := "secret " + name + "-login --namespace=team"
	fixture.Equal(t, p.Exists(login), true)
	release := func(cluster, namespace string) {
		p.Run("kubectl", "patch", "cluster", cluster, "--namespace="+namespace, "--type=merge", `--patch={"metadata": {"finalizers": null}}`)
	}
	release(name, "team")
	fixture.Eventually(t, "the credentials have gone", func() bool { return !p.Exists(login) })
	fixture.Equal(t, p.Exists("configmap identity --namespace=acme"), true)

	tilt.Expect("Applied ClusterClass default/quick", func() { tilt.Press("quick.clusterclass:apply", nil) })
	release("named", "default")
	tilt.Expect("Deleted Secret default/named-login", func() { tilt.Press("acme.templates:delete-all", nil) })
	fixture.Equal(t, p.Exists("configmap identity --namespace=acme"), false)
	fixture.Equal(t, p.Exists("clusterclass quick"), true)
	tilt.Expect("Deleted ClusterClass default/quick", func() { tilt.Press("quick.clusterclass:delete", nil) })

	fixture.Contains(t, tilt.String(), "before with [hidden]")
	fixture.Lacks(t, tilt.String()+tilt.Run("get", "uibuttons,cmds", "--output=json")+fixture.Read(t, p.Path(".tiltbuild/plan.json")), secret)
}
