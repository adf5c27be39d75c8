package prepare

import (
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

func TestAnExtensionTurnsTheGatesOn(t *testing.T) {
	const gates = `{apiVersion: v1, kind: ConfigMap, metadata: {name: gates}, data: {gates: "sdk=${EXP_RUNTIME_SDK:=false} classes=${CLUSTER_TOPOLOGY:=false}"}}`
	const label = `{apiVersion: v1, kind: ConfigMap, metadata: {name: b, labels: {cluster.x-k8s.io/provider: runtime-extension-b}}}`
	dir := fixture.Dir(t, fixture.Provider("a"), fixture.Provider("b"), more("a", gates), more("b", label), fixture.Settings("", "a", "b"))
	hasGates := func(want string) {
		t.Helper()
		fixture.Contains(t, fixture.Read(t, attempt(t, dir).Provider("a").Files[0]), want)
	}

	t.Log("Only its manifests tell its type, and a second run renders nothing")
	hasGates("sdk=true classes=true")
	fixture.Equal(t, cachedNames(prepared(t, dir)), []string{"a", "b"})

	t.Log("A mistake in them changes no gate")
	edit(t, dir, "b/config/default/more.yaml", "{apiVersion", "{{apiVersion")
	hasGates("sdk=true classes=true")

	t.Log("The user's value wins, and they go off with the extension")
	edit(t, dir, "tilt-settings.yaml", "enable_core", "kustomize_substitutions: {EXP_RUNTIME_SDK: 'false'}\nenable_core")
	hasGates("sdk=false classes=true")
	edit(t, dir, "tilt-settings.yaml", "enable_providers: [a, b]", "enable_providers: [a]")
	hasGates("sdk=false classes=false")
}
