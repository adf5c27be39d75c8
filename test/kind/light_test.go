//go:build kind

package kind

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/command"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/internal/tilt"
	"github.com/tilt-prepare/tilt-prepare/test/internal/harness"
)

const lightCluster = "tilt-prepare-light"

// lightLoop drives the provider in testdata/light. It waits with `status --wait`, which asks Tilt's API, so that it starts
// few processes. An emulated machine has no time for more.
type lightLoop struct {
	*harness.Project
	debugPort int
	word      string
}

func TestALightProviderFromNoClusterToNone(t *testing.T) {
	l := &lightLoop{Project: harness.New(t).WithOwnCluster(), debugPort: harness.FreePort(), word: "first"}
	fixture.Check(t, os.CopyFS(l.Dir, os.DirFS("testdata/light")))
	l.Write("go.mod", "module light\n\ngo 1.22\n")
	l.Write("Tiltfile", tilt.Loader{Binary: harness.Binary(), Dir: l.Dir}.Tiltfile())
	l.Env = append(l.Env, fmt.Sprint("TILT_PORT=", harness.FreePort()))
	l.configure("")
	t.Cleanup(func() {
		if log, err := l.Try("tilt", "logs"); err == nil && t.Failed() {
			t.Logf("Tilt's log ends with:\n%s", log[max(0, len(log)-12000):])
		}
		l.Run("tilt-prepare", "stop")
		l.Run("tilt-prepare", "cluster", "down", "--force")
	})

	l.step("One up goes from no cluster to ready, and loads the image into the node")
	l.up()
	fixture.Contains(t, l.Run("tilt", "logs"), "the image goes into the kind cluster")
	pod := l.pod()

	l.step("After the node was stopped, up starts it, and keeps the image and the pod")
	l.Run("tilt-prepare", "stop")
	l.Run(string(command.ChooseEngine("")), "stop", lightCluster+"-control-plane")
	l.up()
	fixture.Contains(t, l.Run("tilt", "logs"), "The cluster has localhost/light:")
	fixture.Equal(t, l.pod(), pod)

	l.step("A save and a breakpoint, with no registry")
	l.saveAndBreak("second")

	l.step("The same with a registry")
	l.Run("tilt-prepare", "stop")
	registryPort := harness.FreePort()
	l.configure(fmt.Sprintf("kind: {registry_port: %d}", registryPort))
	l.up()
	fixture.Contains(t, l.Get("pods --namespace=light-system", "{.items[*].spec.containers[0].image}"), fmt.Sprint("localhost:", registryPort))
	l.saveAndBreak("third")

	l.step("tilt down takes the workload and the webhook")
	l.Run("tilt-prepare", "stop")
	l.Run("tilt", "down")
	fixture.Equal(t, l.Run("kubectl", "get", "deployments,validatingwebhookconfigurations", "--namespace=light-system", "--output=name"), "")

	l.step("From kind, the webhook reaches a controller on the host")
	l.configure("run: host")
	l.up()

	l.step("cluster down needs no --force")
	l.Run("tilt-prepare", "stop")
	l.Run("tilt-prepare", "cluster", "down")
	fixture.Lacks(t, l.Run(string(command.ChooseEngine("")), "ps", "--all"), lightCluster)
}

func (l *lightLoop) step(text string) { l.T.Log(time.Now().Format(time.TimeOnly), text) }

func (l *lightLoop) configure(more string) {
	l.Write("tilt-settings.yaml", fmt.Sprintf(`management_cluster: kind
kind_cluster_name: %s
enable_core_provider: false
deploy_cert_manager: false
apply_timeout: %s
debug: {other-light: {port: %d}}
%s
`, lightCluster, fixture.Patience(), l.debugPort, more))
}

func (l *lightLoop) up() {
	l.T.Log(l.Run("tilt-prepare", "up", "--detach", fmt.Sprint("--timeout=", fixture.Patience())))
	l.webhookAnswers()
}

func (l *lightLoop) pod() string {
	return l.Run("kubectl", "get", "pods", "--namespace=light-system", "--output=name")
}

func (l *lightLoop) askWebhook() error {
	return l.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: question, labels: {ask: light}}}", "--validate=false")
}

// webhookAnswers asks once, since `ready` promises that the saved code answers.
func (l *lightLoop) webhookAnswers() {
	l.T.Helper()
	fixture.Fails(l.T, l.askWebhook(), "light says "+l.word)
}

// saveAndBreak saves another word, which must reach the same pod, and reads it at a breakpoint.
func (l *lightLoop) saveAndBreak(word string) {
	pod := l.pod()
	l.Replace("main.go", `"`+l.word+`"`, `"`+word+`"`)
	l.word = word
	l.Settles("ready")
	l.webhookAnswers()
	fixture.Equal(l.T, l.pod(), pod)

	asked := make(chan error, 1)
	debugger := harness.BreakAt(l.T, l.debugPort, l.Path("main.go"), `w.Header().Set`, func() { go func() { asked <- l.askWebhook() }() })
	fixture.Equal(l.T, debugger.Read("message"), "light says "+word)
	debugger.Leave()
	fixture.Fails(l.T, <-asked, "light says "+word)
}
