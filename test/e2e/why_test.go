//go:build e2e

package e2e

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/test/internal/harness"
)

// password is in a variable, in a Secret and in a controller's log.
const password = "hunter<2>&more"

// teller is a provider that logs its password as a line about the Cluster.
const teller = `
-- other-teller/go.mod --
module teller

go 1.22
-- other-teller/main.go --
package main

import (
	"fmt"
	"net/http"
	"os"
	"time"
)

func main() {
	go http.ListenAndServe(":9440", http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	for range time.Tick(time.Second) {
		fmt.Printf("E0102 03:04:05.000006 1 main.go:1] \"Cannot log in\" Cluster=\"default/c\" err=%q\n", "wrong password "+os.Getenv("LOGIN"))
	}
}
-- other-teller/config/default/more.yaml --
{apiVersion: v1, kind: Secret, metadata: {name: login, namespace: other-teller-system}, stringData: {LOGIN: "${LOGIN}"}}
`

const withoutTemplate = `
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata: {name: spare}
spec:
  clusterName: c
  replicas: 1
  selector: {}
  template:
    spec:
      clusterName: c
      bootstrap: {dataSecretName: none}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: DevMachineTemplate, name: misspelt}
`

const withoutBootstrap = `
apiVersion: cluster.x-k8s.io/v1beta2
kind: Machine
metadata: {name: lone}
spec:
  clusterName: c
  version: VERSION
  bootstrap: {configRef: {apiGroup: bootstrap.cluster.x-k8s.io, kind: KubeadmConfig, name: lone}}
  infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: DevMachine, name: lone}
---
{apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: DevMachine, metadata: {name: lone}, spec: {backend: {inMemory: {}}}}
---
apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
kind: KubeadmConfig
metadata: {name: lone}
spec: {files: [{path: /a, contentFrom: {secret: {name: forgotten, key: a}}}]}
`

// awaitWhy waits until the first ten lines of `why` have all of some parts, and returns all that it has printed.
func awaitWhy(p *harness.Project, parts ...string) (output string) {
	p.T.Helper()
	defer func() { p.T.Log("\n" + output) }()
	fixture.Eventually(p.T, fmt.Sprintf("why says %q", parts), func() bool {
		output = p.Run("tilt-prepare", "why")
		lines := strings.Split(output, "\n")
		for _, part := range parts {
			if !strings.Contains(strings.Join(lines[:min(10, len(lines))], "\n"), part) {
				return false
			}
		}
		return true
	})
	return output
}

// whileChecked runs `check` again and again beside some work. Each run must find nothing.
func whileChecked(p *harness.Project, work func()) {
	done, ended := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(ended)
		for {
			if output, err := p.Try("sh", "-c", "tilt-prepare check && sleep 2"); err != nil || !strings.Contains(output, "the requests of") {
				p.T.Errorf("check has cried wolf: %v\n%s", err, output)
			}
			select {
			case <-done:
				return
			default:
			}
		}
	}()
	defer func() { close(done); <-ended }()
	work()
}

func TestWhyAClusterIsStuck(t *testing.T) {
	providers := inMemoryProviders
	harness.Need(t, "chromium")
	p := harness.NewClone(t)
	fixture.Extract(t, p.Dir, fixture.Provider("other-teller")+teller)
	p.Replace("other-teller/config/default/manager.yaml", "args: [--leader-elect]", "envFrom: [{secretRef: {name: login}}]")
	p.Write("tilt-settings.yaml", fmt.Sprintf("management_cluster: embedded\nprovider_repos: [., other-teller]\n"+
		"enable_providers: [other-teller, %s]\nkustomize_substitutions: {LOGIN: %q}\n", strings.Join(providers, ", "), password))
	tilt := p.Detach()
	p.Fails("tilt-prepare why", "there is no such Cluster")

	t.Log("Creating and scaling a cluster is no hot loop, and ends in health")
	whileChecked(p, func() {
		p.Run("tilt-prepare", "template", "apply", "in-memory", "--cluster-name=c", "--wait")
		p.Run("kubectl", "patch", "cluster", "c", "--type=json", `--patch=[{op: replace, path: /spec/topology/workers/machineDeployments/0/replicas, value: 6}]`)
		p.Await("machines", "{.items[*].status.phase}", strings.TrimSpace(strings.Repeat("Running ", 7)))
	})
	fixture.Contains(t, awaitWhy(p, "Cluster default/c is healthy"), "(and 5 more like it)")

	t.Log("A missing template")
	fixture.Check(t, p.Apply(withoutTemplate))
	awaitWhy(p, "Cause: DevMachineTemplate default/misspelt does not exist, and MachineDeployment spare names it")
	p.Run("kubectl", "delete", "machinedeployment", "spare")

	t.Log("A Machine whose bootstrap never ends")
	fixture.Check(t, p.Apply(strings.Replace(withoutBootstrap, "VERSION", p.Get("cluster c", "{.spec.topology.version}"), 1)))
	awaitCause(p, "c", "Cause: kubeadm-bootstrap keeps failing on KubeadmConfig lone", `"forgotten" not found`)
	fixture.Contains(t, p.Run("tilt-prepare", "logs", "kubeadm-bootstrap", "--errors", "--cluster-name=c"), `"forgotten" not found`)
	fixture.Lacks(t, p.Run("tilt-prepare", "logs", "--cluster-name=another"), "forgotten")
	checkPageAndSecrets(p, tilt)

	t.Log("A controller that is not running")
	tilt.Run("disable", "cabpk_controller")
	awaitWhy(p, "Cause: kubeadm-bootstrap, the controller of KubeadmConfig, is not running", "tilt enable cabpk_controller")
	tilt.Run("enable", "cabpk_controller")
	p.Settles("ready")

	t.Log("A deletion that a finalizer holds")
	p.Run("kubectl", "patch", "devmachine", "lone", "--type=json", `--patch=[{op: add, path: /metadata/finalizers/-, value: example.com/hold}]`)
	whileChecked(p, func() {
		p.Run("kubectl", "delete", "cluster", "c", "--wait=false")
		advice := awaitWhy(p, "Cause: DevMachine lone was deleted", "the finalizer example.com/hold (set by kubectl-patch)")
		edit := regexp.MustCompile("kubectl edit [^`]*").FindString(advice)
		p.Run("sh", "-c", `KUBE_EDITOR="sed -i /^..-.example.com.hold/d" `+edit)
		fixture.Eventually(t, "the cluster has gone", func() bool { return !p.Exists("cluster c") })
	})
	fixture.Lacks(t, tilt.Logs("cluster_watch"), "times a minute", "may not")

	t.Log("The logs outlive the loop and the Cluster")
	p.Run("tilt-prepare", "stop")
	fixture.Contains(t, p.Run("tilt-prepare", "logs", "--cluster-name=c"), "forgotten")
}

// checkPageAndSecrets has the button write the page, and looks for an object's markup and for the password everywhere.
func checkPageAndSecrets(p *harness.Project, tilt *harness.Tilt) {
	t := p.T
	const markup = `</dd><img id="injected" src="x" onerror="document.title = 'run'">`
	fixture.Check(t, p.Apply(fmt.Sprintf("{apiVersion: v1, kind: Event, metadata: {name: a}, type: Warning, message: %q, "+
		"involvedObject: {namespace: default, uid: %s}}", markup+password, p.Get("kubeadmconfig lone", "{.metadata.uid}"))))
	fixture.Fails(t, p.Apply(fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: a, labels: {a: %q}}}", password)), "Invalid value")

	tilt.Press("cluster_watch:why", nil)
	var address string
	fixture.Eventually(t, "the button gives a link", func() bool {
		address = regexp.MustCompile(`http://127\S+`).FindString(tilt.Logs("cluster_watch"))
		return address != ""
	})
	chromium := []string{
		"chromium", "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--user-data-dir=" + t.TempDir(), "--dump-dom", address,
	}
	if os.Geteuid() == 0 {
		chromium = append(chromium, "--no-sandbox")
	}
	page := p.Exits(0, chromium...)
	fixture.Contains(t, page, "<title>Cluster default/c ", `&lt;/dd&gt;&lt;img id="injected"`, "wrong password [hidden]", "kubeadm-bootstrap: patch status")
	fixture.Lacks(t, page, "<img", "<script")

	texts := []string{page, p.Run("tilt-prepare", "check", "-o=json"), p.Run("tilt-prepare", "why", "-o=html")}
	for _, verb := range []string{"why", "logs"} {
		texts = append(texts, p.Run("tilt-prepare", verb, "-o=json"))
		fixture.Contains(t, texts[len(texts)-1], "wrong password [hidden]")
	}
	for _, pattern := range []string{"clusters/*/audit.log", "loops/*/logs/other-teller/*", "loops/*/up.log", "loops/*/why.html"} {
		paths, _ := filepath.Glob(filepath.Join(stateHome(p), "tilt-prepare", pattern))
		fixture.Equal(t, len(paths), 1)
		info, err := os.Stat(paths[0])
		fixture.Check(t, err)
		fixture.Equal(t, info.Mode().Perm(), 0o600)
		texts = append(texts, fixture.Read(t, paths[0]))
	}
	for _, text := range texts {
		fixture.Lacks(t, text, "hunter", base64.StdEncoding.EncodeToString([]byte(password)))
	}
}
