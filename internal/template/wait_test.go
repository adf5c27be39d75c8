package template

import (
	"context"
	"fmt"
	"io"
	"testing"
	"time"

	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/redact"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fakeapi"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

func TestAClusterIsAvailableByTheConditionOfItsVersion(t *testing.T) {
	api := fakeapi.Start(t)
	api.Create(fixture.CRD("Cluster", "cluster.x-k8s.io", "v1beta2"))
	client, err := kube.ConnectTo(api.Kubeconfig, "", io.Discard)
	fixture.Check(t, err)
	var secrets redact.Secrets
	secrets.Add("open  sesame")

	const isReady = `{type: Ready, status: "True"}`
	for name, test := range map[string]struct{ status, waitsFor string }{
		"new":        {`{}`, "has not looked at it"},
		"available":  {`{conditions: [{type: Available, status: "True"}]}`, ""},
		"only-ready": {`{conditions: [{type: Available, status: "False", message: "no\n  machines"}, ` + isReady + `]}`, "no machines"},
		"stuck":      {`{conditions: [{type: Available, status: "False", reason: Early}]}`, "`tilt-prepare why stuck -n default`"},
		"secret":     {`{conditions: [{type: Available, status: "False", message: "refused open  sesame"}]}`, "refused [hidden]"},
		"v1beta1":    {`{conditions: [` + isReady + `], v1beta2: {conditions: [{type: Available, status: "False", reason: Early}]}}`, "Early"},
		"before-1-9": {`{conditions: [` + isReady + `]}`, ""},
	} {
		api.Create("{apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, metadata: {name: " + name + ", namespace: default}, status: " + test.status + "}")
		ref := manifest.Ref{APIVersion: "cluster.x-k8s.io/v1beta2", Kind: "Cluster", Namespace: "default", Name: name}
		if test.waitsFor == "" {
			fixture.Check(t, Await(t.Context(), client, ref, Available, &secrets))
			continue
		}

		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		fixture.Fails(t, Await(ctx, client, ref, Available, &secrets), test.waitsFor)
		cancel()
	}
}

func TestAClusterIsProvisionedOnceAllThatCanComeHas(t *testing.T) {
	object := func(kind, name, labels, rest string) string {
		return fmt.Sprintf("---\n{apiVersion: cluster.x-k8s.io/v1beta2, kind: %s, metadata: {name: %s, namespace: default, "+
			"labels: {cluster.x-k8s.io/cluster-name: c, %s}}, %s}\n", kind, name, labels, rest)
	}
	const done = "status: {initialization: {infrastructureProvisioned: true}}"
	const initialized = "status: {initialization: {infrastructureProvisioned: true, controlPlaneInitialized: true}}"
	const withPlane = "spec: {controlPlaneRef: {apiGroup: cluster.x-k8s.io, kind: Plane, name: p}}, "
	const hasData = "bootstrap: {dataSecretName: s}"
	first := object("Machine", "first", "", "spec: {providerID: a, "+hasData+"}, "+done)
	worker := object("Machine", "worker", "cluster.x-k8s.io/deployment-name: md", "spec: {providerID: b}, "+done)
	workers := object("MachineDeployment", "md", "", "spec: {replicas: 2}")

	for name, test := range map[string]struct{ cluster, others, waitsFor string }{
		"new":                      {"status: {}", "", "it waits for its infrastructure"},
		"no machines":              {done, "", ""},
		"v1beta1":                  {"status: {infrastructureReady: true}", "", ""},
		"a hosted control plane":   {withPlane + done, object("Plane", "p", "", "spec: {}"), ""},
		"before the first machine": {withPlane + done, object("Plane", "p", "", "spec: {machineTemplate: {}}"), "none of its Machines"},
		"before its data":          {done, object("Machine", "m", "", "spec: {}"), "none of its Machines"},
		"no provider ID":           {done, first + object("Machine", "m", "", "spec: {"+hasData+"}, "+done), "it waits for the Machine m"},
		"workers that cannot come": {done, first + workers + object("Machine", "m", "", "spec: {}"), ""},
		"workers that can":         {initialized, first + workers + worker, "MachineDeployment md has 1 of its 2"},
		"workers with their data": {
			done, first + object("MachineDeployment", "md", "", "spec: {replicas: 1, template: {spec: {"+hasData+"}}}"), "0 of its 1",
		},
		"all workers": {initialized, worker + object("MachineDeployment", "md", "", "spec: {replicas: 1}"), ""},
		"a pool":      {initialized, object("MachinePool", "mp", "", "spec: {}"), "it waits for the MachinePool mp"},
	} {
		t.Run(name, func(t *testing.T) {
			api := fakeapi.Start(t)
			for _, kind := range []string{"Cluster", "Machine", "MachineDeployment", "MachinePool", "Plane"} {
				api.Create(fixture.CRD(kind, "cluster.x-k8s.io", "v1beta2"))
			}
			api.Create(object("Cluster", "c", "", test.cluster) + test.others)

			ref := manifest.Ref{APIVersion: "cluster.x-k8s.io/v1beta2", Kind: "Cluster", Namespace: "default", Name: "c"}
			var cluster liveCluster
			_, err := api.Client().Get(t.Context(), ref, &cluster)
			fixture.Check(t, err)
			obstacle, err := whyNotProvisioned(t.Context(), api.Client(), ref, cluster)
			fixture.Check(t, err)
			fixture.Contains(t, obstacle, test.waitsFor)
			fixture.Equal(t, obstacle == "", test.waitsFor == "")
		})
	}
}
