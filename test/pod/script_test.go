//go:build pod

package pod

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

func TestAScriptWaitsForItsSave(t *testing.T) {
	p := tinyProject(t, "podman")
	tilt := p.Up()
	p.AwaitState("ready", "")
	fixture.Equal(t, tilt.IsGreen(), true)
	source := fixture.Read(t, p.Path(mainFile))
	savedCodeRuns := func(word string) {
		t.Helper()
		p.Write(mainFile, strings.Replace(source, `"first"`, `"`+word+`"`, 1))
		p.Settles("ready")
		running, err := inPod(p, "wget -qO- http://127.0.0.1:9440/word")
		fixture.Check(t, err)
		fixture.Equal(t, running, word)
	}

	t.Log("After a save and a wait, the saved code is running")
	for i := range 20 {
		savedCodeRuns(fmt.Sprint("save-", i))
	}

	t.Log("A broken build is stale, and a crash is failed")
	p.Write(moreFile, "package main\nvar _ = misspelt\n")
	p.Settles("stale", "undefined: misspelt")
	p.Write(moreFile, atStart(`word = "crash"`))
	p.Settles("failed")
	p.Write(moreFile, atStart(""))
	savedCodeRuns("mended")

	t.Log("The wait covers a new pod, and a .tiltbuild that has been deleted")
	pod := podName(p)
	p.Replace(managerFile, "[--leader-elect]", "[--leader-elect, --, more]")
	savedCodeRuns("in-a-new-pod")
	fixture.Lacks(t, podName(p), pod)
	fixture.Check(t, os.RemoveAll(p.Path(".tiltbuild")))
	savedCodeRuns("cleaned")
	fixture.Lacks(t, tilt.String(), "Detected container restart")

	t.Log("exec and stop work under a plain Tilt")
	p.Exits(7, "tilt-prepare", "exec", "--", "sh", "-c", "kubectl get namespace other-a-system && exit 7")
	tilt.Expect("ended:", func() { p.Run("tilt-prepare", "stop") })
	fixture.Equal(t, p.Status().State, "stopped")
}

func TestAPodIsReadyOnlyWithItsObjectsAndItsWebhookPaths(t *testing.T) {
	p := tinyProject(t, "podman")
	tilt := p.Up()
	p.AwaitState("ready", "")

	t.Log("A deleted workload is applied again, and a pod whose account was deleted is replaced")
	const account = "{apiVersion: v1, kind: ServiceAccount, metadata: {name: own, namespace: other-a-system}}\n"
	p.Write("other-a/config/default/more.yaml", account)
	p.Replace(managerFile, "      containers:", "      serviceAccountName: own\n      containers:")
	p.Settles("ready")
	for _, what := range []string{"deployment/other-a", "serviceaccount/own"} {
		pod := podName(p)
		p.Run("kubectl", "delete", what, namespace)
		p.Settles("ready")
		fixture.Lacks(t, podName(p), pod)
	}

	t.Log("A path that the controller does not serve is red")
	p.Write(moreFile, `package main
import ("net"; "net/http/httptest"; "net/http")
func init() {
	server := httptest.NewUnstartedServer(http.DefaultServeMux)
	server.Listener, _ = net.Listen("tcp", ":9443")
	server.StartTLS()
}`)
	p.Settles("ready")
	p.Write("other-a/config/default/more.yaml", account+`---
{apiVersion: v1, kind: Service, metadata: {name: hook, namespace: other-a-system}, spec: {selector: {app: other-a}, ports: [{port: 443, targetPort: 9443}]}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: tiny}
webhooks: [{name: tiny.example.com, admissionReviewVersions: [v1], sideEffects: None, clientConfig: {service: {name: hook, namespace: other-a-system, path: /mistyped}}}]
`)
	p.Settles("failed", "404 for /mistyped")
	tilt.AwaitRed(controller)
	p.Replace("other-a/config/default/more.yaml", "/mistyped", "/word")
	p.Settles("ready")
}
