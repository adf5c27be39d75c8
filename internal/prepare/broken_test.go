package prepare

import (
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/internal/tilt/live"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

const withDebugPort = "\ndebug: {a: {port: 30001, profiler_port: 30002}}"

const webhookObjects = `apiVersion: v1
kind: Service
metadata: {name: hooks, namespace: a-system}
spec: {selector: {app: a}, ports: [{port: 443, targetPort: 9443}]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: a}
webhooks: [{name: own, clientConfig: {service: {namespace: a-system, name: hooks}}}]`

// loader loads a folder as a running Tilt would, each time with the last load that worked.
func loader(t *testing.T, dir string) func() (*plan.Plan, error) {
	var before loop.Load
	return func() (*plan.Plan, error) {
		decided := attempt(t, dir)
		if err := live.KeepDebuggers(decided, before); err != nil {
			return nil, err
		}
		loaded := live.ForTilt(decided, before, "")
		before = loop.Load{Providers: loaded.Providers, Resources: loaded.Resources}
		return loaded, nil
	}
}

func TestBrokenManifestsChangeOnlyTheApplyOnTheHost(t *testing.T) {
	dir := one(t, "run: host"+withDebugPort, more("a", webhookObjects))
	load := loader(t, dir)
	good, err := load()
	fixture.Check(t, err)

	for _, broken := range []string{"kind: [", "kind: {"} {
		fixture.Write(t, dir+"/a/config/default/more.yaml", broken)
		now, err := load()
		fixture.Check(t, err)
		fixture.Equal(t, resource(t, now, "a_binary"), resource(t, good, "a_binary"))
		fixture.Equal(t, resource(t, now, "a_controller"), resource(t, good, "a_controller"))
		fixture.Lacks(t, resource(t, now, "a_manifests").Digest, resource(t, good, "a_manifests").Digest)
	}
}

func TestALoadThatWouldEndADebuggerFails(t *testing.T) {
	for name, c := range map[string]struct{ run, manager, refusal string }{
		"an emptied file":      {"run: host", "", "lost the Deployment a"},
		"a mistake, for a pod": {"run: pod", "kind: [", "manager.yaml"},
	} {
		t.Run(name, func(t *testing.T) {
			loadBroken := func(settings string) error {
				dir := one(t, settings, more("a", webhookObjects))
				load := loader(t, dir)
				_, err := load()
				fixture.Check(t, err)
				fixture.Write(t, dir+"/"+manager, c.manager)
				_, err = load()
				return err
			}
			fixture.Fails(t, loadBroken(c.run+withDebugPort), c.refusal)
			fixture.Check(t, loadBroken(c.run))
		})
	}
}

func TestTiltLeavesNewArgumentsToTheRunningCommand(t *testing.T) {
	restarts := func(settings string, change func(dir string)) bool {
		dir := one(t, "run: host"+settings)
		digest := func() string {
			return resource(t, live.ForTilt(prepared(t, dir), loop.Load{}, ""), "a_controller").Digest
		}
		before := digest()
		change(dir)
		return digest() != before
	}
	addArgument := func(dir string) { edit(t, dir, manager, "--leader-elect", "--v=2") }

	fixture.Equal(t, restarts("", addArgument), false)
	fixture.Equal(t, restarts(withDebugPort, addArgument), false)
	fixture.Equal(t, restarts("", func(string) { t.Setenv("SET_BY_STARLARK", "since") }), true)
	fixture.Equal(t, restarts(withDebugPort, func(string) { t.Setenv("SET_BY_STARLARK", "later") }), true)
}
