package host_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	_ "embed"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/tilt-prepare/tilt-prepare/internal/host"
	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare"
	"github.com/tilt-prepare/tilt-prepare/internal/session"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/redact"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fakeapi"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

//go:embed testdata/controller/main.go
var controllerMain string

const manifests = `
-- a/go.mod --
module a

go 1.22
-- a/tilt-provider.yaml --
{name: a, config: {image: example.com/a, type: other}}
-- a/config/default/manager.yaml --
apiVersion: apps/v1
kind: Deployment
metadata: {name: a, namespace: a-system}
spec:
  template:
    metadata: {labels: {app: a}}
    spec:
      serviceAccountName: manager
      containers:
      - name: manager
        image: example.com/a:v1
        args: [--leader-elect, "--config=/etc/a/$(FILE)"]
        ports: [{name: hooks, containerPort: 9443}]
        readinessProbe: {httpGet: {path: /readyz, port: 9440}}
        resources: {limits: {memory: 1Gi}}
        envFrom: [{prefix: ALL_, configMapRef: {name: settings}}, {secretRef: {name: absent, optional: true}}]
        env:
        - {name: FILE, value: level}
        - {name: JOINED, value: "$(FILE)-$(ALL_level)"}
        - {name: PASSWORD, valueFrom: {secretKeyRef: {name: login, key: password}}}
        - {name: OPTIONAL, valueFrom: {configMapKeyRef: {name: settings, key: absent, optional: true}}}
        - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
        - {name: APP, valueFrom: {fieldRef: {fieldPath: "metadata.labels['app']"}}}
        - {name: MEMORY, valueFrom: {resourceFieldRef: {resource: limits.memory, divisor: 1Mi}}}
        - {name: KEY_FILE, value: /keys/renamed}
        - {name: ONE_FILE, value: /one.txt}
        - {name: SOCKET, value: /run/engine.sock}
        volumeMounts:
        - {name: settings, mountPath: /etc/a}
        - {name: keys, mountPath: /keys}
        - {name: login, mountPath: /one.txt, subPath: password}
        - {name: socket, mountPath: /run/engine.sock}
        - {name: certificate, mountPath: /certs}
      volumes:
      - {name: settings, configMap: {name: settings}}
      - {name: keys, projected: {sources: [{secret: {name: login, items: [{key: password, path: renamed}]}}]}}
      - {name: login, secret: {secretName: login}}
      - {name: socket, hostPath: {path: /run/engine.sock}}
      - {name: certificate, secret: {secretName: serving}}
-- a/config/default/more.yaml --
apiVersion: v1
kind: List
items:
- {apiVersion: v1, kind: ServiceAccount, metadata: {name: manager, namespace: a-system}}
- {apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: a-system}, data: {level: high}}
- {apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: a, namespace: a-system}, spec: {secretName: serving}}
- apiVersion: v1
  kind: Service
  metadata: {name: hooks, namespace: a-system}
  spec: {selector: {app: a}, ports: [{port: 443, targetPort: hooks}]}
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingWebhookConfiguration
  metadata: {name: a, annotations: {cert-manager.io/inject-ca-from: a-system/a}}
  webhooks:
  - {name: own, clientConfig: {service: {namespace: a-system, name: hooks, path: /validate}}}
  - {name: foreign, clientConfig: {service: {namespace: elsewhere, name: hooks}}}
`

// started is what the controller says that it was given.
type started struct{ Args, Env []string }

// variable returns the last value of a variable, as a process sees it.
func (s started) variable(name string) (value string) {
	for _, entry := range s.Env {
		if rest, found := strings.CutPrefix(entry, name+"="); found {
			value = rest
		}
	}
	return value
}

func TestAControllerGetsWhatItsPodWould(t *testing.T) {
	api, ctx := fakeapi.Start(t), fakeapi.Patience(t)
	dir := fixture.Dir(t, fixture.Provider("a"), manifests, "-- a/main.go --\n"+controllerMain,
		fixture.Settings(fakeapi.Allow+"run: host\nproviders: {a: {pass_env: REPORT}}", "a"))
	report := filepath.Join(dir, "report.json")
	fixture.OwnState(t)
	t.Setenv("REPORT", report)
	t.Setenv("KUBERNETES_SERVICE_HOST", "in-cluster.invalid")
	secrets := &redact.Secrets{}
	prepared := func() *session.Session {
		result, err := prepare.Run(ctx, prepare.Options{Dir: dir})
		fixture.Check(t, err)
		fixture.Check(t, result.Err())
		return &session.Session{Plan: result, Log: &redact.Writer{Secrets: secrets, To: &api.Log}, Secrets: secrets,
			Connect: func() (*kube.Client, error) { return api.Client(), nil }}
	}
	fixture.Fails(t, prepared().Run(ctx, "a"), "has not been built yet")
	fixture.Check(t, prepared().Build(t.Context(), "a"))
	fixture.Check(t, prepared().Apply(ctx, "a", session.ApplyOptions{Workloads: &api.Log}))
	fixture.Equal(t, api.Get("Deployment a-system/a").Object["spec"].(map[string]any)["replicas"], any(int64(0)))
	fixture.Fails(t, prepared().Run(ctx, "a"), "needs Secret a-system/login, which does not exist")

	api.Create("{apiVersion: v1, kind: Secret, metadata: {name: login, namespace: a-system}, data: {password: aHVudGVyMi1odW50ZXIy}}")
	running, stop := context.WithCancel(ctx)
	defer stop()
	l, reporting := loop.Of(workdir.Dir(dir)), prepared()
	step, err := l.BeginStep(ctx, "a_controller", "")
	fixture.Check(t, err)
	reporting.Step = step
	ended, readyFile := make(chan error, 1), l.ReadyFile("a_controller")
	go func() { ended <- reporting.Run(running, "a") }()
	fixture.Eventually(t, "it is ready", func() bool {
		_, err := os.Stat(readyFile)
		return err == nil || len(ended) > 0
	})
	if len(ended) > 0 {
		t.Fatalf("it ended with %v:\n%s", <-ended, api.Log.String())
	}
	var got started
	fixture.Check(t, json.Unmarshal([]byte(fixture.Read(t, report)), &got))

	t.Run("variables", func(t *testing.T) {
		for name, want := range map[string]string{
			"ALL_level": "high", "JOINED": "level-high", "PASSWORD": "hunter2-hunter2", "OPTIONAL": "", "APP": "a",
			"POD_NAMESPACE": "a-system", "MEMORY": "1024", "SOCKET": "/run/engine.sock", "KUBERNETES_SERVICE_HOST": "",
		} {
			fixture.Equal(t, name+"="+got.variable(name), name+"="+want)
		}
		fixture.Equal(t, secrets.HideArgs([]string{"hunter2-hunter2"}), []string{redact.Mask})
	})
	t.Run("volumes and flags", func(t *testing.T) {
		fixture.Equal(t, fixture.Read(t, got.variable("KEY_FILE")), "hunter2-hunter2")
		fixture.Equal(t, fixture.Read(t, got.variable("ONE_FILE")), "hunter2-hunter2")
		args := strings.Join(got.Args, "\n")
		_, config, _ := strings.Cut(args, "--config=")
		config, _, _ = strings.Cut(config, "\n")
		fixture.Equal(t, fixture.Read(t, config), "high")
		fixture.Contains(t, args, "--leader-elect=false")
	})
	t.Run("identity", func(t *testing.T) {
		config, err := clientcmd.BuildConfigFromFlags("", got.variable("KUBECONFIG"))
		fixture.Check(t, err)
		fixture.Equal(t, config.Host, api.URL)
		loaded, err := clientcmd.LoadFromFile(got.variable("KUBECONFIG"))
		fixture.Check(t, err)
		token := loaded.AuthInfos[loaded.Contexts[loaded.CurrentContext].AuthInfo].TokenFile
		fixture.Equal(t, fixture.Read(t, token), "token-of-a-system/manager")
	})
	t.Run("webhooks", func(t *testing.T) {
		configuration := api.Get("ValidatingWebhookConfiguration a")
		fixture.Equal(t, configuration.GetAnnotations()["cert-manager.io/inject-ca-from"], "")
		own, foreign := configuration.Webhooks()[0].ClientConfig(), configuration.Webhooks()[1].ClientConfig()
		fixture.Equal(t, foreign.Service.Namespace, "elsewhere")
		fixture.Equal(t, filepath.Base(own.URL), "validate")
		ca, err := base64.StdEncoding.DecodeString(own.CABundle)
		fixture.Check(t, err)
		trusted := x509.NewCertPool()
		trusted.AppendCertsFromPEM(ca)
		client := http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: trusted}}}
		response, err := client.Get(own.URL)
		fixture.Check(t, err)
		fixture.Check(t, response.Body.Close())
		fixture.Equal(t, response.StatusCode, http.StatusOK)
	})

	stop()
	fixture.Check(t, <-ended)
	step.End("")
	_, err = os.Stat(readyFile)
	fixture.Fails(t, err, "no such file")

	fixture.Extract(t, dir, fixture.Settings(fakeapi.Allow+"run: host\nextra_args: {a: --crash}", "a"))
	fixture.Fails(t, prepared().Run(ctx, "a"), "exit status 1")
	fixture.Contains(t, api.Log.String(), "told to crash")
}

func TestTheLocalCAServesAWorkloadBesideTheController(t *testing.T) {
	api := fakeapi.Start(t)
	dir := fixture.Dir(t, fixture.Provider("a"), fixture.Settings(fakeapi.Allow+"run: host\ndeploy_cert_manager: false", "a"), `
-- a/config/default/more.yaml --
{apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: proxy, namespace: a-system}, spec: {secretName: proxy}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: proxy, namespace: a-system}
spec: {template: {spec: {containers: [{name: proxy, image: proxy}], volumes: [{name: tls, secret: {secretName: proxy}}]}}}
`)
	fixture.Write(t, workdir.Dir(dir).HostBinary("a"), "#!/bin/sh\n")
	fixture.OwnState(t)
	prepared, err := prepare.Run(t.Context(), prepare.Options{Dir: dir})
	fixture.Check(t, err)

	runner := &host.Runner{Plan: prepared, Provider: prepared.Provider("a"), Log: &api.Log}
	_, err = runner.Apply(fakeapi.Patience(t), api.Client())
	fixture.Check(t, err)
	fixture.Equal(t, api.Get("Secret a-system/proxy").Text("type"), "kubernetes.io/tls")
}
