//go:build e2e

package e2e

import (
	"encoding/json"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/test/internal/harness"
)

// faulty is a controller, on the real controller-runtime, that treats each Widget as the Widget's name says.
const faulty = `
-- NAME/main.go --
package main

import (
	"context"
	"flag"
	"log"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

const name = "NAME"

func widget() *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{"apiVersion": "example.com/v1", "kind": "Widget"}}
}

func main() {
	var options ctrl.Options
	flag.StringVar(&options.HealthProbeBindAddress, "health-addr", "", "")
	flag.StringVar(&options.Metrics.BindAddress, "metrics-addr", "", "")
	flag.Bool("leader-elect", false, "")
	flag.Parse()
	ctrl.SetLogger(zap.New(zap.UseDevMode(name == "other-b")))
	config := ctrl.GetConfigOrDie()
	config.QPS = 20
	manager, err := ctrl.NewManager(config, options)
	check(err)

	check(ctrl.NewControllerManagedBy(manager).For(widget()).Complete(reconcile.Func(func(ctx context.Context, r ctrl.Request) (ctrl.Result, error) {
		w := widget()
		if manager.GetClient().Get(ctx, r.NamespacedName, w) != nil {
			return ctrl.Result{}, nil
		}
		patch := client.MergeFrom(w.DeepCopy())
		switch {
		case r.Name == "fought" && w.Object["owner"] != name:
			w.Object["owner"] = name
		case r.Name == "stamped" && name != "other-b":
			w.Object["status"] = map[string]any{"seen": time.Now().Format(time.RFC3339Nano)}
		case r.Name == "nosy" && name != "other-b":
			_ = manager.GetAPIReader().Get(ctx, r.NamespacedName, &corev1.ConfigMap{})
			return ctrl.Result{}, nil
		case r.Name == "broken":
			_, err := time.ParseDuration(name)
			return ctrl.Result{}, reconcile.TerminalError(err)
		default:
			return ctrl.Result{}, nil
		}
		return ctrl.Result{}, client.IgnoreNotFound(manager.GetClient().Patch(ctx, w, patch))
	})))
	check(manager.AddReadyzCheck("ping", healthz.Ping))
	check(manager.Start(ctrl.SetupSignalHandler()))
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
-- NAME/config/default/more.yaml --
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: NAME}
rules: [{apiGroups: [example.com], resources: [widgets], verbs: ["*"]}, {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: NAME}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: NAME}
subjects: [{kind: ServiceAccount, name: default, namespace: NAME-system}]
`

// checkFinding is one of the findings that `check --output json` prints.
type checkFinding struct {
	Check     string   `json:"check"`
	Rule      string   `json:"rule"`
	Providers []string `json:"providers"`
	Message   string   `json:"message"`
}

func runCheck(p *harness.Project, exitCode int) []checkFinding {
	p.T.Helper()
	var report struct {
		Findings   []checkFinding `json:"findings"`
		NotChecked []string       `json:"not_checked"`
	}
	fixture.Check(p.T, json.Unmarshal([]byte(p.Exits(exitCode, "tilt-prepare", "check", "--output=json")), &report))
	fixture.Equal(p.T, report.NotChecked, []string{})
	return report.Findings
}

func TestCheckFindsWhatGreenHides(t *testing.T) {
	const a, b = "infrastructure-a", "other-b"
	p := harness.New(t, fixture.Provider(a), fixture.Provider(b), strings.ReplaceAll(faulty, "NAME", a), strings.ReplaceAll(faulty, "NAME", b),
		fixture.Settings("management_cluster: embedded", a, b)).WithOwnCluster()
	for _, name := range []string{"go.mod", "go.sum"} {
		p.Write(name, fixture.Read(t, filepath.Join(harness.Checkout(), "examples", name)))
	}
	manifests := a + "/config/default/more.yaml"
	sound := fixture.Read(t, p.Path(manifests)) + fixture.CRD("Widget", "example.com", "v1")
	p.Write(manifests, sound)
	tilt := p.Detach()
	plant := func(names ...string) {
		for _, name := range names {
			fixture.Check(t, p.Apply("{apiVersion: example.com/v1, kind: Widget, metadata: {name: "+name+"}}"))
		}
	}
	plant("calm", "broken")
	fixture.Equal(t, runCheck(p, 0), []checkFinding{})

	t.Log("Errors come out of JSON and of zap's console format alike")
	fixture.Eventually(t, "both have logged one", func() bool {
		errors := p.Run("tilt-prepare", "logs", "--errors")
		fixture.Lacks(t, errors, "Starting workers")
		return strings.Count(errors, ` E Reconciler error: terminal error: time: invalid duration`) == 2
	})

	t.Log("One call finds each fault that was planted just before it")
	breaches := fixture.ContractBreaches()
	p.Write(manifests, sound+strings.Join(slices.Collect(maps.Values(breaches)), ""))
	p.Settles("ready")
	planted := time.Now()
	plant("stamped", "fought", "nosy")
	var messages, rules []string
	for _, found := range runCheck(p, 1) {
		if found.Check == "contract" {
			rules = append(rules, found.Rule)
		} else {
			messages = append(messages, found.Check+": "+found.Message)
		}
	}
	t.Logf("after %s:\n%s", time.Since(planted), strings.Join(messages, "\n"))
	fixture.Equal(t, slices.Sorted(slices.Values(rules)), slices.Sorted(maps.Keys(breaches)))
	fixture.Equal(t, len(messages), 3)
	fixture.Contains(t, strings.Join(messages, "\n"),
		"hot-loop: "+a+" writes Widget default/stamped", "only times change: status.seen",
		"hot-loop: "+a+" and "+b+" write Widget default/fought", "each write undoes another: owner",
		"denied: "+a+" may not get configmaps")

	t.Log("Tilt shows them too, and stays green")
	awaitWatcher := func(parts ...string) {
		for _, part := range parts {
			fixture.Eventually(t, "the watcher says "+part, func() bool { return strings.Contains(tilt.Logs("cluster_watch"), part) })
		}
	}
	awaitWatcher("only times change", "each write undoes another", `groups="",resources=configmaps,verbs=get`, "LoneMachine has no")
	t.Logf("in Tilt after %s", time.Since(planted))
	tilt.AwaitGreen()

	t.Log("Each goes when it is mended")
	p.Run("kubectl", "delete", "widgets", "stamped", "fought")
	p.Write(manifests, strings.Replace(sound, "rules: [", `rules: [{apiGroups: [""], resources: [configmaps], verbs: [get]}, `, 1))
	p.Settles("ready")
	awaitWatcher("No longer so: "+a+" writes", "No longer so: "+a+" may not get")
	fixture.Equal(t, runCheck(p, 0), []checkFinding{})
}
