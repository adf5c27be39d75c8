//go:build e2e

package e2e

import (
	"encoding/json"
	"io"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tilt-prepare/tilt-prepare/internal/cluster/embedded"
	"github.com/tilt-prepare/tilt-prepare/internal/deploy"
	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fakeapi"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/stored"
	"github.com/tilt-prepare/tilt-prepare/test/internal/harness"
)

// serveClusters gives the cluster the kinds Cluster and ClusterClass, with no controller.
func serveClusters(p *harness.Project) {
	crds := fixture.CRD("Cluster", manifest.ClusterGroup, "v1beta2") + fixture.CRD("ClusterClass", manifest.ClusterGroup, "v1beta2")
	fixture.Check(p.T, p.Apply(strings.ReplaceAll(crds, "classs", "classes")))
	p.Run("kubectl", "wait", "--for=condition=established", "crd", "--all")
}

// restore puts a stored cluster into a real one. The API server sets each time of creation itself, so what was older
// than all records is made a second before them, and the times in an object's managed fields move with its own.
func restore(t *testing.T, client *kube.Client, objects []*manifest.Object) {
	ctx := t.Context()
	isRecord := func(o *manifest.Object) bool { return o.GetNamespace() == deploy.RecordNamespace }
	slices.SortStableFunc(objects, func(a, b *manifest.Object) int {
		return a.GetCreationTimestamp().Compare(b.GetCreationTimestamp().Time)
	})
	firstRecord := objects[slices.IndexFunc(objects, isRecord)].GetCreationTimestamp()
	var older, records, newer []*manifest.Object
	for _, o := range objects {
		switch {
		case isRecord(o):
			records = append(records, o)
		case o.GetCreationTimestamp().Time.Before(firstRecord.Time):
			older = append(older, o)
		default:
			newer = append(newer, o)
		}
	}
	for i, o := range slices.Concat(older, records, newer) {
		if i == len(older) {
			time.Sleep(time.Second)
		}
		fields, created := o.GetManagedFields(), o.GetCreationTimestamp()
		o.SetResourceVersion("")
		fixture.Check(t, deploy.EnsureNamespace(ctx, client, o.GetNamespace()))
		fixture.Check(t, client.Create(ctx, o))
		live, err := client.Metadata(ctx, o.Ref())
		fixture.Check(t, err)
		for i := range fields {
			fields[i].Time = &metav1.Time{Time: fields[i].Time.Add(live.CreationTimestamp.Sub(created.Time))}
		}
		patch := o.Ref().Empty()
		patch.SetManagedFields(fields)
		fixture.Check(t, client.Merge(ctx, o.Ref(), patch.Object))
	}
}

func TestAClusterOfFormat1IsTakenOver(t *testing.T) {
	p := harness.New(t, stored.Project)
	client, err := kube.ConnectTo(p.StartCluster().Kubeconfig, embedded.Context, io.Discard)
	fixture.Check(t, err)
	serveClusters(p)
	restore(t, client, fakeapi.Objects(t, stored.Format1))
	deletes := func(commandLine string, want ...string) {
		t.Helper()
		var got []string
		for _, match := range regexp.MustCompile(`(?m)^Deleted (.*)`).FindAllStringSubmatch(p.Run(strings.Fields(commandLine)...), -1) {
			got = append(got, match[1])
		}
		slices.Sort(got)
		fixture.Equal(t, got, want)
	}
	deletes("tilt-prepare apply a")
	deletes("tilt-prepare template apply small --cluster-name two")
	p.Fails("tilt-prepare template apply small --cluster-name handmade", "was not made from this template")
	deletes("tilt-prepare delete a", "Deployment a-system/own")
	p.Write("a/config/default/more.yaml", "")
	deletes("tilt-prepare apply a", "ConfigMap a-system/own")

	p.Replace("tilt-settings.yaml", "enable_providers: [a]", "enable_providers: [a, b]")
	deletes("tilt-prepare template delete a-small",
		"Cluster default/one", "Cluster default/two", "Secret default/one-login", "Secret default/two-login")
	deletes("tilt-prepare template delete --all", "Cluster default/of-b")
	deletes("tilt-prepare template delete quick.clusterclass", "ClusterClass default/quick")
	fixture.Equal(t, p.Get("clusters", "{.items[*].metadata.name}"), "handmade reused")
}

func TestTheUsersObjectsOutliveABranch(t *testing.T) {
	const webhook = `---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: installed}
webhooks:
- name: a.example.com
  clientConfig: {url: "https://127.0.0.1:1"}
  rules: [{operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [limitranges]}]
  sideEffects: None
  admissionReviewVersions: [v1]
`
	p := alone(t, harness.New(t).StartCluster(), "other-branch", "",
		`{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {token: "Bearer ${NEVER_SET}"}}`+"\n"+webhook)
	const in = " --namespace=other-branch-system"
	fixture.Check(t, p.Apply(fixture.Read(t, p.Path("other-branch/config/default/manager.yaml"))+webhook))
	p.Run(strings.Fields("kubectl create secret generic login --from-literal=token=old" + in)...)
	isBlocked := func() bool {
		return p.Apply("{apiVersion: v1, kind: LimitRange, metadata: {name: a}}", "--dry-run=server") != nil
	}
	for range 2 {
		apply(p, "other-branch")
		fixture.Equal(t, p.Get("secret login"+in, "{.data.token}"), "b2xk")
		fixture.Equal(t, p.Get("deployment other-branch"+in, "{.spec.replicas}"), "1")
		fixture.Eventually(t, "the webhook is called", isBlocked)

		fixture.Lacks(t, p.Run("tilt-prepare", "delete", "other-branch"), "Deleted")
		fixture.Equal(t, p.Get("deployment other-branch"+in, "{.spec.replicas}"), "0")
		fixture.Eventually(t, "the webhook blocks nothing", func() bool { return !isBlocked() })
	}
	p.Write("other-branch/config/default/more.yaml", "")
	fixture.Lacks(t, apply(p, "other-branch"), "Deleted")
	fixture.Equal(t, p.Get("secret login"+in, "{.data.token}"), "b2xk")
}

func TestADeleteSparesAnObjectThatWasJustMadeAgain(t *testing.T) {
	cluster := harness.New(t).StartCluster()
	const raced = "{apiVersion: v1, kind: ConfigMap, metadata: {name: raced, namespace: default}}"
	p := alone(t, cluster, "other-race", "", raced)
	apply(p, "other-race")
	user := p.For(t)
	p.Proxy(cluster, func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodDelete {
			if _, err := user.Try("sh", "-c", "kubectl delete configmap raced && kubectl create configmap raced"); err != nil {
				t.Error(err)
			}
		}
		return false
	})
	ours := user.Get("configmap raced", "{.metadata.uid}")
	p.Write("other-race/config/default/more.yaml", "")
	fixture.Lacks(t, apply(p, "other-race"), "Deleted")
	fixture.Equal(t, user.Exists("configmap raced"), true)
	fixture.Lacks(t, user.Get("configmap raced", "{.metadata.uid}"), ours)
}

func TestTwoTiltsOnOneProvider(t *testing.T) {
	archives := []string{tiny("other-a"), fixture.Settings(harness.AllowLoopback+"run: host", "other-a")}
	here, there := harness.New(t, archives...), harness.New(t, archives...)
	var server *embedded.Cluster
	cluster := here.StartCluster(func(c *embedded.Cluster) { server = c })
	there.Env = append(there.Env, "KUBECONFIG="+cluster.Kubeconfig)
	first := here.Up()
	first.AwaitGreen()

	t.Log("The second is refused, and takes nothing down")
	second := there.Up()
	second.AwaitRed("other-a_manifests")
	second.Await("and then try again")
	fixture.Contains(t, second.String(), "another Tilt holds provider/other-a", here.Dir)
	there.Fails("tilt down", "another Tilt holds")
	fixture.Equal(t, here.Exists("deployment other-a --namespace=other-a-system"), true)

	t.Log("Its advice works, and stops the first one's controller")
	there.Run(strings.Fields(regexp.MustCompile("take over with `(.*)`").FindStringSubmatch(second.String())[1])...)
	second.Run("trigger", "other-a_manifests")
	second.AwaitGreen()
	first.AwaitRed("other-a_controller")
	first.Await("other-a was stopped: another Tilt holds")
	first.Stop()

	t.Log("A Tilt that is killed blocks nobody")
	var holder deploy.Holder
	fixture.Check(t, json.Unmarshal([]byte(here.Get("leases --namespace=tilt-prepare", "{.items[0].spec.holderIdentity}")), &holder))
	session := second.Run("get", "session", "Tiltfile", "--output=jsonpath={.status.pid}")
	fixture.Equal(t, strconv.Itoa(holder.PID), session)
	fixture.Check(t, syscall.Kill(holder.PID, syscall.SIGKILL))
	second.Stop()
	third := here.Up()
	third.AwaitGreen()
	fixture.Lacks(t, third.String(), "another Tilt")

	t.Log("A cluster that is made anew is not taken for the old one")
	fixture.Check(t, server.Stop(t.Context()))
	fixture.Check(t, os.RemoveAll(server.Dir))
	fixture.Check(t, server.Up(t.Context()))
	third.Await("restart Tilt")
	fixture.Eventually(t, "Tilt is not green", func() bool { return !third.Resources()["cluster_watch"].Green() })
}
