package session

import (
	"io"
	"strings"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/deploy"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fakeapi"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

func TestAnAddonsObjectsGoWhereKubectlWouldPutThem(t *testing.T) {
	const objects = `
{apiVersion: v1, kind: Namespace, metadata: {name: shared}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: tool}}
`
	for ofContext, want := range map[string]string{"": "ServiceAccount default/tool", "team": "ServiceAccount team/tool"} {
		p := newProject(t, fixture.Settings(fakeapi.Allow+"additional_kustomizations: {tool: tool}"),
			"-- tool/kustomization.yaml --\nresources: [all.yaml]\n-- tool/all.yaml --"+objects)
		kubeconfig := fixture.Read(t, p.Kubeconfig)
		fixture.Write(t, p.Kubeconfig, strings.Replace(kubeconfig, "context: {", `context: {namespace: "`+ofContext+`", `, 1))

		// An earlier release took the namespace that the addon declares.
		ctx, session := fakeapi.Patience(t), p.session()
		earlier := deploy.Set{Name: deploy.AddonRecord("tool"), Dir: session.dir(), Objects: fakeapi.Objects(t, objects), Namespace: "shared"}
		fixture.Check(t, deploy.Apply(ctx, p.Client(), earlier))

		fixture.Check(t, session.ApplyAddon(ctx, "tool", ApplyOptions{Workloads: io.Discard}))
		fixture.Equal(t, p.Names("ServiceAccount"), []string{want})
	}
}
