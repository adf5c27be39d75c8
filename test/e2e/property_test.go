//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/tilt-prepare/tilt-prepare/internal/cluster/embedded"
	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fakeapi"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/test/internal/harness"
)

// contested are the objects that providers, templates and the user all make under the same names. Providers ship
// from the first six. The templates ship the first, and a Cluster with its Secret.
const contested = `
{apiVersion: v1, kind: ConfigMap, metadata: {name: common, namespace: NS}, data: {a: a}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: other, namespace: NS}, data: {a: a}}
---
{apiVersion: v1, kind: Secret, metadata: {name: login, namespace: NS}, type: a}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data, namespace: NS}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: manager, namespace: NS}
spec: {selector: {matchLabels: {a: a}}, template: {metadata: {labels: {a: a}}, spec: {containers: [{name: a, image: a}]}}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: NS}}
---
{apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, metadata: {name: c0, namespace: NS}, spec: {a: a}}
---
{apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, metadata: {name: c1, namespace: NS}, spec: {a: a}}
---
{apiVersion: v1, kind: Secret, metadata: {name: c0-login, namespace: NS}, type: a}
---
{apiVersion: v1, kind: Secret, metadata: {name: c1-login, namespace: NS}, type: a}
`

const contestedTemplate = `
{apiVersion: v1, kind: ConfigMap, metadata: {name: common}}
---
{apiVersion: v1, kind: Secret, metadata: {name: "${CLUSTER_NAME}-login"}}
---
{apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, metadata: {name: "${CLUSTER_NAME}"}}
`

// repo is a provider's repo in a game.
type repo struct {
	folder, name string
	enabled      bool
	ships        []manifest.Ref
}

// game plays random steps, and knows by watching the cluster who made each object.
type game struct {
	*harness.Project
	client     *kube.Client
	controller dynamic.Interface
	random     *rand.Rand
	namespace  string
	objects    []*manifest.Object
	repos      []*repo
	// generated are the objects that the stand-in controller has made for an owner.
	generated []manifest.Ref
	// madeBy is "controller", "user", "provider" or "template of NAME".
	madeBy map[types.UID]string
	// applied is what each provider's name shipped at its last apply.
	applied map[string][]manifest.Ref
	// down holds the names that were taken down since their last apply.
	down map[string]bool
	// seen counts the outcomes that the games must reach to mean anything.
	seen map[string]int
}

// OWNERSHIP_SEEDS sets the number of games. Each is the same on every run.
func TestOnlyWhatIsOursIsEverDeleted(t *testing.T) {
	shared := harness.New(t)
	cluster := shared.StartCluster()
	serveClusters(shared)
	client, err := kube.ConnectTo(cluster.Kubeconfig, embedded.Context, io.Discard)
	fixture.Check(t, err)
	config, err := clientcmd.BuildConfigFromFlags("", cluster.Kubeconfig)
	fixture.Check(t, err)
	config.QPS = -1
	controller := dynamic.NewForConfigOrDie(config)

	seeds, seen := 3, map[string]int{}
	if wanted, err := strconv.Atoi(os.Getenv("OWNERSHIP_SEEDS")); err == nil {
		seeds = wanted
	}
	for seed := range seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			g := &game{
				Project: harness.New(t), client: client, random: rand.New(rand.NewPCG(uint64(seed), 1)),
				namespace: fmt.Sprint("game", seed), seen: seen, controller: controller,
				madeBy: map[types.UID]string{}, applied: map[string][]manifest.Ref{}, down: map[string]bool{},
			}
			g.Env = append(g.Env, "KUBECONFIG="+cluster.Kubeconfig)
			g.objects = fakeapi.Objects(t, strings.ReplaceAll(contested, "NS", g.namespace))
			for _, folder := range []string{"a", "b"} {
				g.repos = append(g.repos, &repo{folder: folder, name: g.namespace + folder, enabled: true})
				g.Write(folder+"/config/default/kustomization.yaml", "resources: [all.yaml]")
				g.Write(folder+"/templates/cluster-template-small.yaml", contestedTemplate)
			}
			g.Run("kubectl", "create", "namespace", g.namespace)
			g.save()
			for range 70 {
				g.actAsController()
				g.step()
			}
		})
	}
	t.Log(seen)
	for _, outcome := range []string{
		"pruned", "taken down", "cluster deleted", "refused", "user's spared", "data spared",
		"user's outlived its owner", "ours outlived its owner", "generated collected",
	} {
		if seen[outcome] == 0 {
			t.Errorf("no game reached the outcome %q", outcome)
		}
	}
}

func (g *game) step() {
	r := g.repos[g.random.IntN(len(g.repos))]
	cluster := g.objects[6+g.random.IntN(2)].Ref()
	switch roll := g.random.IntN(20); {
	case roll < 5:
		r.ships = nil
		for _, o := range g.objects[:6] {
			if roll > 0 && g.random.IntN(2) == 0 {
				r.ships = append(r.ships, o.Ref())
			}
		}
		g.save()
	case roll < 6:
		if renamed, was := strings.CutSuffix(r.name, "-renamed"); was {
			r.name = renamed
		} else {
			r.name += "-renamed"
		}
		g.save()
	case roll < 8:
		r.enabled = !r.enabled || g.random.IntN(2) == 0
		g.save()
	case roll < 10:
		g.takeDown(r)
	case roll < 14:
		g.actAsUser(g.objects[g.random.IntN(len(g.objects))])
	case roll < 17 && r.enabled:
		g.applyTemplate(r, cluster)
	case r.enabled:
		g.deleteTemplate(r, cluster)
	}
}

// save writes the repos and the settings. Then it applies most of the enabled providers, in any order.
func (g *game) save() {
	var enabled []string
	for _, r := range g.repos {
		objects := []*manifest.Object{manifest.CoreRef("Namespace", "", g.namespace).Empty()}
		for _, o := range g.objects {
			if slices.Contains(r.ships, o.Ref()) {
				objects = append(objects, o)
			}
		}
		text, err := manifest.Encode(objects)
		fixture.Check(g.T, err)
		g.Write(r.folder+"/config/default/all.yaml", string(text))
		g.Write(r.folder+"/tilt-provider.yaml", "{name: "+r.name+", config: {type: other}}")
		if r.enabled {
			enabled = append(enabled, r.name)
		}
		g.T.Logf("%+v", *r)
	}
	g.Write("tilt-settings.yaml", harness.AllowLoopback+
		"enable_core_provider: false\nprovider_repos: [a, b]\nenable_providers: ["+strings.Join(enabled, ", ")+"]")
	for _, i := range g.random.Perm(len(g.repos)) {
		if g.repos[i].enabled && g.random.IntN(5) > 0 {
			g.apply(g.repos[i])
		}
	}
}

// metadata returns that of each object that exists and is not being deleted.
func (g *game) metadata() map[manifest.Ref]*metav1.ObjectMeta {
	refs := slices.Clone(g.generated)
	for _, o := range g.objects {
		refs = append(refs, o.Ref())
	}

	found := map[manifest.Ref]*metav1.ObjectMeta{}
	for _, ref := range refs {
		live, err := g.client.Metadata(g.T.Context(), ref)
		fixture.Check(g.T, err)
		switch {
		case live == nil:
		case live.DeletionTimestamp == nil:
			found[ref] = live
		default:
			// No controller here takes a claim's finalizer off.
			fixture.Check(g.T, g.client.Merge(g.T.Context(), ref, json.RawMessage(`{"metadata": {"finalizers": null}}`)))
		}
	}
	return found
}

// live returns the UID of each such object, once the garbage collector has done its work.
func (g *game) live() map[manifest.Ref]types.UID {
	uids := map[manifest.Ref]types.UID{}
	for ref, live := range g.settled() {
		uids[ref] = live.UID
	}
	return uids
}

func (g *game) isShipped(ref manifest.Ref, except *repo) bool {
	return slices.ContainsFunc(g.repos, func(r *repo) bool { return r != except && r.enabled && slices.Contains(r.ships, ref) })
}

// command runs the tool, and fails the test if it deletes what nothing may, or what this command may not.
func (g *game) verb(maker string, mayDelete func(ref manifest.Ref, madeBy string) bool, args ...string) (string, error) {
	before := g.settled()
	output, err := g.Try(append([]string{"tilt-prepare"}, args...)...)
	g.T.Logf("%s\n%s", args, output)
	after := g.live()

	for ref, was := range before {
		madeBy, isGone := g.madeBy[was.UID], after[ref] != was.UID
		g.checkDependent(ref, was, after, output)
		holdsData := ref.Kind == "PersistentVolumeClaim" || ref.Name == "login"
		if isGone && madeBy != "controller" && (madeBy == "user" || holdsData || !mayDelete(ref, madeBy)) {
			g.T.Fatalf("%s deleted %s, which was made by: %s", args, ref, madeBy)
		}
	}

	for ref, uid := range after {
		if before[ref] == nil || before[ref].UID != uid {
			g.madeBy[uid] = maker
		}
	}
	return output, err
}

func (g *game) apply(r *repo) {
	before := g.live()
	hasCluster := slices.ContainsFunc(slices.Collect(maps.Keys(before)), manifest.Ref.IsCluster)
	_, err := g.verb("provider", func(ref manifest.Ref, madeBy string) bool {
		return madeBy == "provider" && !g.isShipped(ref, nil)
	}, "apply", r.name, "--wait=false")
	fixture.Check(g.T, err)
	after := g.live()
	for _, ref := range g.applied[r.name] {
		mayBeInUse := g.isShipped(ref, nil) || ref.Name == "common" && hasCluster
		for name, shipped := range g.applied {
			isEnabled := slices.ContainsFunc(g.repos, func(r *repo) bool { return r.enabled && r.name == name })
			mayBeInUse = mayBeInUse || !isEnabled && slices.Contains(shipped, ref)
		}
		switch madeBy := g.madeBy[before[ref]]; {
		case mayBeInUse:
		case madeBy == "user":
			g.seen["user's spared"]++
		case madeBy != "provider":
		case ref.Is("", "Secret", "PersistentVolumeClaim"):
			g.seen["data spared"]++
		case after[ref] != "":
			g.T.Fatalf("%s is ours and was dropped, but was not pruned", ref)
		default:
			g.seen["pruned"]++
		}
	}
	for _, ref := range r.ships {
		if after[ref] == "" {
			g.T.Fatalf("%s was not applied", ref)
		}
	}
	g.applied[r.name], g.down[r.name] = r.ships, false
}

func (g *game) takeDown(r *repo) {
	_, err := g.verb("nobody", func(ref manifest.Ref, madeBy string) bool {
		g.seen["taken down"]++
		// Another provider that ships it must be down already.
		for _, other := range g.repos {
			if other != r && g.isShipped(ref, r) && !g.down[other.name] {
				return false
			}
		}
		return madeBy == "provider" && (ref.IsWorkload() || ref.IsAdmissionWebhook())
	}, "delete", r.name)
	fixture.Check(g.T, err)
	g.down[r.name] = true
}

// templateName returns the name of a repo's template, which depends on what else is enabled.
func (g *game) templateName(r *repo) string {
	if g.repos[0].enabled && g.repos[1].enabled {
		return r.name + "-small"
	}
	return "small"
}

func (g *game) applyTemplate(r *repo, cluster manifest.Ref) {
	own, uid := "template of "+r.name, g.live()[cluster]
	_, err := g.verb(own, func(manifest.Ref, string) bool { return false },
		"template", "apply", g.templateName(r), "--namespace", g.namespace, "--cluster-name", cluster.Name)
	if uid == "" || g.madeBy[uid] == own {
		fixture.Check(g.T, err)
		return
	}
	fixture.Fails(g.T, err, "was not made from this template")
	g.seen["refused"]++
}

func (g *game) deleteTemplate(r *repo, cluster manifest.Ref) {
	own, uid := "template of "+r.name, g.live()[cluster]
	_, err := g.verb("nobody", func(ref manifest.Ref, madeBy string) bool {
		if ref.IsCluster() {
			return ref == cluster && madeBy == own
		}
		isInUse := ref.Kind == "Secret" && g.live()[g.clusterOf(ref)] != ""
		return strings.HasPrefix(madeBy, "template") && !g.isShipped(ref, nil) && !isInUse
	}, "template", "delete", g.templateName(r), "--namespace", g.namespace, "--cluster-name", cluster.Name)
	fixture.Check(g.T, err)
	if g.madeBy[uid] == own {
		fixture.Equal(g.T, g.live()[cluster], "")
		g.seen["cluster deleted"]++
	}
}

// clusterOf returns the Cluster that a template's Secret is for.
func (g *game) clusterOf(secret manifest.Ref) manifest.Ref {
	cluster := g.objects[6].Ref()
	cluster.Name = strings.TrimSuffix(secret.Name, "-login")
	return cluster
}

// actAsUser creates an object, changes it, deletes it, or makes it again from a copy with all its annotations.
func (g *game) actAsUser(o *manifest.Object) {
	ctx, ref, roll := g.T.Context(), o.Ref(), g.random.IntN(4)
	live := &manifest.Object{}
	exists, err := g.client.Get(ctx, ref, live)
	fixture.Check(g.T, err)
	if exists && roll == 0 {
		g.T.Logf("the user changes %s", ref)
		fixture.Check(g.T, g.client.Merge(ctx, ref, json.RawMessage(`{"metadata": {"labels": {"by": "user"}, "annotations": null}}`)))
		return
	}
	if exists {
		g.T.Logf("the user deletes %s", ref)
		_, err := g.client.Delete(ctx, ref, live.GetUID())
		fixture.Check(g.T, err)
		g.settled()
		if roll == 1 {
			return
		}
		o = o.Copy()
		o.SetAnnotations(live.GetAnnotations())
		o.SetLabels(live.GetLabels())
	}
	g.T.Logf("the user creates %s", ref)
	fixture.Check(g.T, g.client.Create(ctx, o))
	g.madeBy[g.live()[ref]] = "user"
}
