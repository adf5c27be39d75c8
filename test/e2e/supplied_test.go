//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/test/internal/harness"
)

// apiModule is a Go module with the types of one kind, as another project would publish them.
func apiModule(name, kind string) string {
	return strings.NewReplacer("NAME", name, "KIND", kind).Replace(`
-- NAME/go.mod --
module example.org/NAME

go 1.26
-- NAME/v1/types.go --
// +groupName=NAME.example.org
package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

type KIND struct {
	metav1.TypeMeta   ` + "`json:\",inline\"`" + `
	metav1.ObjectMeta ` + "`json:\"metadata,omitempty\"`" + `
	// +kubebuilder:default=42
	Size int ` + "`json:\"size,omitempty\"`" + `
}

type KINDList struct {
	metav1.TypeMeta ` + "`json:\",inline\"`" + `
	metav1.ListMeta ` + "`json:\"metadata,omitempty\"`" + `
	Items           []KIND ` + "`json:\"items\"`" + `
}

func (o KIND) DeepCopyObject() runtime.Object     { return &o }
func (o KINDList) DeepCopyObject() runtime.Object { return &o }

func AddToScheme(scheme *runtime.Scheme) {
	version := schema.GroupVersion{Group: "NAME.example.org", Version: "v1"}
	scheme.AddKnownTypes(version, &KIND{}, &KINDList{})
	metav1.AddToGroupVersion(scheme, version)
}
`)
}

// watchesOthers is a controller, on the real controller-runtime, that watches the kinds of two such modules.
const watchesOthers = `
-- a/main.go --
package main

import (
	"context"
	"flag"
	"log"

	hall "example.org/hall/v1"
	yard "example.org/yard/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

func main() {
	var options ctrl.Options
	flag.StringVar(&options.HealthProbeBindAddress, "health-addr", "", "")
	flag.StringVar(&options.Metrics.BindAddress, "metrics-addr", "", "")
	flag.Bool("leader-elect", false, "")
	flag.Parse()
	ctrl.SetLogger(zap.New())
	manager, err := ctrl.NewManager(ctrl.GetConfigOrDie(), options)
	check(err)
	hall.AddToScheme(manager.GetScheme())
	yard.AddToScheme(manager.GetScheme())

	pond := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "park.example.org/v1", "kind": "Pond"}}
	for _, kind := range []client.Object{&hall.Rack{}, &yard.Gate{}, pond}[:2] {
		check(ctrl.NewControllerManagedBy(manager).For(kind).Complete(reconcile.Func(func(_ context.Context, r ctrl.Request) (ctrl.Result, error) {
			log.Print("reconciled ", r.Name)
			return ctrl.Result{}, nil
		})))
	}
	check(manager.AddReadyzCheck("ping", healthz.Ping))
	check(manager.Start(ctrl.SetupSignalHandler()))
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
-- a/config/default/more.yaml --
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: a}
rules: [{apiGroups: [hall.example.org, yard.example.org, park.example.org], resources: ["*"], verbs: [get, list, watch]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: a}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: a}
subjects: [{kind: ServiceAccount, name: default, namespace: a-system}]
`

func TestMissingCRDsAreSupplied(t *testing.T) {
	// The examples' go.mod has the controller-runtime that is compiled already.
	p := harness.New(t, fixture.Provider("a"), watchesOthers, apiModule("hall", "Rack"), apiModule("yard", "Gate"),
		"-- hall/config/rack.yaml --\n"+fixture.CRD("Rack", "hall.example.org", "v1"))
	p.Dir = p.Path("a")
	for _, name := range []string{"go.mod", "go.sum"} {
		p.Write(name, fixture.Read(t, filepath.Join(harness.Checkout(), "examples", name)))
	}
	p.Run("go", "mod", "edit", "-require=example.org/hall@v1.0.0", "-replace=example.org/hall=../hall",
		"-require=example.org/yard@v1.0.0", "-replace=example.org/yard=../yard")
	fixture.Contains(t, p.WithOwnCluster().Run("tilt-prepare", "doctor"), "hall.example.org, park.example.org, yard.example.org")
	tilt := p.Detach("--debug")

	t.Log("One comes from its module's file and one from its Go types, and both are watched once it is green")
	fixture.Contains(t, tilt.Logs("a_controller"), "from the Go module example.org/hall", "from the Go types in example.org/yard/v1")
	fixture.Equal(t, p.Exists("crd racks.hall.example.org") && p.Exists("crd gates.yard.example.org"), true)
	fixture.Check(t, p.Apply("{apiVersion: hall.example.org/v1, kind: Rack, metadata: {name: a-rack}}"))
	fixture.Check(t, p.Apply("{apiVersion: yard.example.org/v1, kind: Gate, metadata: {name: a-gate}}"))
	fixture.Equal(t, p.Get("gate a-gate", "{.size}"), "42")
	fixture.Eventually(t, "both are reconciled", func() bool { return strings.Count(tilt.Logs("a_controller"), "reconciled a-") == 2 })

	t.Log("A supplied CRD follows its types")
	p.Replace("../yard/v1/types.go", "default=42", "default=7")
	p.Await("crd gates.yard.example.org", "{..size.default}", "7")

	t.Log("A real CRD takes the place of a supplied one")
	more := fixture.Read(t, p.Path("config/default/more.yaml"))
	p.Write("config/default/more.yaml", more+fixture.CRD("Gate", "yard.example.org", "v1"))
	p.Settles("ready")
	fixture.Lacks(t, p.Get("crd gates.yard.example.org", "{.metadata}{.spec}"), "supplied", "default")
	fixture.Equal(t, p.Exists("gate a-gate"), true)

	t.Log("It is not green while it waits for a kind that is nowhere, and the cure works")
	p.Replace("main.go", "[:2]", "")
	p.AwaitState("failed", "it waits for the CRD of Pond in park.example.org")
	fixture.Eventually(t, "Tilt is not green", func() bool { return !tilt.IsGreen() })
	fixture.Check(t, p.Apply(fixture.CRD("Pond", "park.example.org", "v1")))
	p.AwaitState("ready", "")

	t.Log("Nor while its role does not let it watch a kind")
	p.Replace("main.go", `"park.example.org/v1", "kind": "Pond"`, `"apps/v1", "kind": "Deployment"`)
	p.AwaitState("failed", "may not list deployments.apps")
	p.Replace("config/default/more.yaml", "park.example.org", "apps")
	fixture.Eventually(t, "its own Deployment is reconciled", func() bool { return strings.Contains(tilt.Logs("a_controller")+"\n", "reconciled a\n") })
	p.Settles("ready")
}

func TestAllCRDsAreThereBeforeAnyControllerStarts(t *testing.T) {
	// The second provider's build is held, and its CRD has a webhook that cannot answer yet.
	p := harness.New(t, tiny("other-a"), converting("other-b", "B"), fixture.Settings(harness.AllowLoopback+
		"run: host\nproviders: {other-b: {generate: {command: 'while [ -e ../hold ]; do sleep 0.1; done', paths: main.go}}}", "other-a", "other-b"),
		"-- hold --")
	p.StartCluster()
	tilt := p.Up()
	tilt.Await("other-a is ready")
	fixture.Equal(t, p.Exists("crd bs.example.com"), true)
	fixture.Equal(t, p.Exists("namespace other-b-system"), false)

	fixture.Check(t, os.Remove(p.Path("hold")))
	tilt.AwaitGreen()
	checkConverts(p, "B")
}
