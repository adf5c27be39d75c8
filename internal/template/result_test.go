package template

import (
	"context"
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
			fixture.Check(t, AwaitAvailable(t.Context(), client, ref, &secrets))
			continue
		}

		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		fixture.Fails(t, AwaitAvailable(ctx, client, ref, &secrets), test.waitsFor)
		cancel()
	}
}
