//go:build e2e

package e2e

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/test/internal/harness"
)

func TestDefaultsInPlaceOfATiltfile(t *testing.T) {
	release := fixture.Dir(t, `-- components.yaml --
{apiVersion: v1, kind: Namespace, metadata: {name: companion}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: config, namespace: companion}, data: {mode: released}}`)
	server := httptest.NewServer(http.FileServer(http.Dir(release)))
	defer server.Close()
	p := harness.New(t, tiny("other-a"), `
-- tilt-defaults.yaml --
enable_core_provider: false
provider_repos: [other-a]
enable_providers: [other-a, addon-companion]
run: host
env_files: [.env]
variables:
  STAMP: {command: echo ran >>runs; echo "it's $(cat word)"}
  TOKEN: {required: true}
  ZONE: {file: zone}
providers:
  other-a:
    ldflags: -X main.word=${STAMP}
    patches: [{path: token.yaml}]
  addon-companion:
    release: `+server.URL+`/components.yaml
    version: v0.3.1
    patches:
    - target: {kind: ConfigMap}
      patch: '[{"op": "replace", "path": "/data/mode", "value": "${ZONE}"}]'
-- tilt-settings.yaml --
`+harness.AllowLoopback+`
-- token.yaml --
apiVersion: apps/v1
kind: Deployment
metadata: {name: other-a, namespace: other-a-system}
spec: {template: {spec: {containers: [{name: manager, env: [{name: TOKEN, value: "${TOKEN}"}]}]}}}
-- word --
stamped
-- zone --
north
-- tilt.d/own.star --
print("tilt.d has loaded")
`)
	p.StartCluster()
	tilt := p.Up()

	t.Log("Nothing is built without a required variable")
	tilt.AwaitRed("other-a_binary")
	fixture.Contains(t, tilt.String(), "other-a is not built", "these required variables have no value: TOKEN")
	fixture.Lacks(t, tilt.String(), "Built other-a")

	t.Log("An env file appears, and changes")
	const deployment, token = "deployment other-a --namespace=other-a-system", "{.spec.template.spec.containers[0].env[0].value}"
	tilt.Expect("tiny says it's stamped", func() { p.Write(".env", "export TOKEN=hunter2-first\n") })
	tilt.AwaitGreen()
	fixture.Equal(t, p.Get(deployment, token), "hunter2-first")
	tilt.Expect("other-a is ready", func() { p.Write(".env", "TOKEN='hunter2 second'\n") })
	p.Await(deployment, token, "hunter2 second")

	t.Log("The released provider is patched and in the inventory, and follows a variable's file")
	fixture.Equal(t, p.Get("providers --namespace=companion", "{.items[*].type} {.items[*].version}"), "AddonProvider v0.3.1")
	p.Write("zone", "south\n")
	p.Await("configmap config --namespace=companion", "{.data.mode}", "south")

	t.Log("An edit of the defaults loads again, which runs the command again")
	p.Write("word", "again")
	tilt.Expect("tiny says it's again", func() { p.Replace("tilt-defaults.yaml", "run: host", "run: host # Edited.") })
	tilt.AwaitGreen()
	tilt.Stop()
	fixture.Lacks(t, tilt.String(), "hunter2")
	// A command that starts between an edit of the env file and the load that follows it runs the command too.
	loads, runs := strings.Count(tilt.String(), "tilt.d has loaded"), strings.Count(fixture.Read(t, p.Path("runs")), "ran")
	if runs < loads || runs > loads+2 {
		t.Errorf("the command ran %d times in %d loads", runs, loads)
	}
}
