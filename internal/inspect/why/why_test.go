package why

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tilt-prepare/tilt-prepare/internal/inspect/logs"
	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/status"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/redact"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fakeapi"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/plan"
	"github.com/tilt-prepare/tilt-prepare/provider"
)

const (
	core  = "cluster.x-k8s.io"
	infra = "infrastructure." + core
	boot  = "bootstrap." + core
)

// scene is a healthy Cluster c with one Machine, in either contract, beside another Cluster.
type scene struct {
	Sources
	t       *testing.T
	api     *fakeapi.Server
	version string
	log     io.Writer
	events  string
}

func newScene(t *testing.T, version string) *scene {
	fixture.OwnState(t)
	s := &scene{t: t, api: fakeapi.Start(t), version: version, events: "[]"}
	s.Sources = Sources{Client: s.api.Client(), Plan: &plan.Plan{Cluster: plan.Cluster{Embedded: true}}, Secrets: &redact.Secrets{}}
	s.log = logs.Store(loop.Of("/a").ControllerLog("core"), &redact.Secrets{}, io.Discard)
	s.addProvider("core", core, "Cluster", "MachineSet", "Machine", "ClusterClass", "MachinePool")
	s.addProvider("infrastructure-a", infra, "ACluster", "AMachine", "AMachineTemplate", "AControlPlane")
	s.addProvider("bootstrap-b", boot, "BConfig")
	s.api.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		if strings.Contains(r.URL.Path, "/secrets") && !strings.Contains(r.Header.Get("Accept"), "PartialObjectMetadata") {
			t.Errorf("%s asks for a Secret's data", r.URL)
		}
		if strings.HasSuffix(r.URL.Path, "/events") {
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprintf(w, `{"apiVersion": "v1", "kind": "EventList", "items": %s}`, s.events)
		}
		return strings.HasSuffix(r.URL.Path, "/events")
	})

	s.add(core, "Cluster", "c", "", "infrastructureRef: "+s.ref(infra, "ACluster", "c"))
	s.add(core, "Cluster", "other", "", "")
	s.fail("Cluster", "other", "not its business")
	s.add(infra, "ACluster", "c", "Cluster default/c", "controlPlaneEndpoint: {host: a}")
	s.add(core, "MachineSet", "set", "Cluster default/c", "template: {spec: {infrastructureRef: "+s.ref(infra, "AMachineTemplate", "t")+"}}")
	s.api.Create("{apiVersion: " + infra + "/" + version + ", kind: AMachineTemplate, metadata: {name: t, namespace: default}}")
	s.api.Create("{apiVersion: v1, kind: Secret, metadata: {name: c-ca, namespace: default, labels: {" + manifest.ClusterLabel + ": c}}}")
	s.addMachine("m")
	return s
}

func (s *scene) addProvider(name, group string, kinds ...string) {
	crds := ""
	for _, kind := range kinds {
		label := fmt.Sprintf("metadata:\n  labels: {%s/%[2]s: %[2]s}\n", core, s.version)
		crds += strings.Replace(fixture.CRD(kind, group, s.version), "metadata:\n", label, 1)
	}
	s.api.Create(crds)
	encoded, err := manifest.Encode(fakeapi.Objects(s.t, crds))
	fixture.Check(s.t, err)
	file := s.t.TempDir() + "/crds.yaml"
	fixture.Write(s.t, file, string(encoded))
	s.Plan.Providers = append(s.Plan.Providers, plan.Provider{
		Manifests: plan.Manifests{Name: name, Files: []string{file}}, Build: &plan.Build{Run: provider.RunHost},
	})
	s.Loop.Providers = append(s.Loop.Providers, status.Provider{Name: name, State: loop.Ready})
}

func (s *scene) ref(group, kind, name string) string {
	if s.version == "v1beta1" {
		return fmt.Sprintf("{apiVersion: %s/v1alpha4, kind: %s, name: %s, namespace: default}", group, kind, name)
	}
	return fmt.Sprintf("{apiGroup: %s, kind: %s, name: %s}", group, kind, name)
}

// add creates an object that is ready. A provider's may say so with its contract's flag alone.
func (s *scene) add(group, kind, name, owner, spec string) {
	state := `conditions: [{type: Ready, status: "True"}, {type: Paused, status: "False"}]`
	if group != core {
		state = "dataSecretName: a, " + map[string]string{
			"v1beta1": "ready: true, initialized: true", "v1beta2": "initialization: {provisioned: true, dataSecretCreated: true, controlPlaneInitialized: true}",
		}[s.version]
	}
	s.api.Create(fmt.Sprintf("{apiVersion: %s/%s, kind: %s, metadata: {name: %s, namespace: default, creationTimestamp: %q}, spec: {%s}, status: {%s}}",
		group, s.version, kind, name, time.Now().Add(-5*time.Minute).Format(time.RFC3339), spec, state))
	if owner != "" {
		s.api.Adopt("manager", owner, kind+" default/"+name)
		s.edit(kind, name, func(o *manifest.Object) { o.SetLabel(manifest.ClusterLabel, "c") })
	}
}

func (s *scene) addMachine(name string) {
	s.add(core, "Machine", name, "MachineSet default/set",
		"infrastructureRef: "+s.ref(infra, "AMachine", name)+", bootstrap: {configRef: "+s.ref(boot, "BConfig", name)+"}")
	s.add(infra, "AMachine", name, "Machine default/"+name, "providerID: a")
	s.add(boot, "BConfig", name, "", "")
}

func (s *scene) edit(kind, name string, change func(*manifest.Object)) {
	s.api.Edit(kind+" default/"+name, change)
}

// fail makes an object not ready. Under v1beta1 the message is in the new conditions, which are kept apart there.
func (s *scene) fail(kind, name, message string) {
	path := map[string][]string{"v1beta1": {"status", "v1beta2", "conditions"}, "v1beta2": {"status", "conditions"}}[s.version]
	s.edit(kind, name, func(o *manifest.Object) {
		o.Set([]metav1.Condition{{Type: "Ready", Status: "False", Reason: "Waiting", Message: message}}, path...)
	})
}

func (s *scene) setConditions(kind, name string, conditions ...metav1.Condition) {
	s.edit(kind, name, func(o *manifest.Object) { o.Set(conditions, "status", "conditions") })
}

func (s *scene) addControlPlane() {
	s.add(infra, "AControlPlane", "c", "Cluster default/c", "")
	s.edit("Cluster", "c", func(o *manifest.Object) {
		o.Set(map[string]string{"apiGroup": infra, "kind": "AControlPlane", "name": "c"}, "spec", "controlPlaneRef")
	})
}

// keepFailing logs an error of an object's reconciles, once a second until some time ago.
func (s *scene) keepFailing(kind, name, text string, ago time.Duration) {
	s.keepLogging("Reconciler error", kind, name, text, ago)
}

func (s *scene) keepLogging(message, kind, name, text string, ago time.Duration) {
	log := files.AppendLog(loop.Of("/a").ControllerLog("core"))
	defer log.Close()
	for i := 6; i > 0; i-- {
		at := time.Now().Add(-ago - time.Duration(i-1)*time.Second).UTC().Format(time.RFC3339Nano)
		fmt.Fprintf(log, `%s {"msg": %q, "controllerKind": %q, "name": %q, "error": %q}`+"\n", at, message, kind, name, text)
	}
}

func (s *scene) delete(kind, name string, finalizers ...string) {
	s.edit(kind, name, func(o *manifest.Object) {
		o.SetFinalizers(finalizers)
		o.SetDeletionTimestamp(&metav1.Time{Time: time.Now().Add(-3 * time.Hour)})
	})
}

func (s *scene) report() *Report {
	s.Logs = &logs.Stream{}
	defer s.Logs.Close()
	s.Logs.AddStored(loop.Of("/a"), "core")
	reports, err := s.Explain(s.t.Context(), manifest.Ref{Namespace: "default", Name: "c"})
	fixture.Check(s.t, err)
	return reports[0]
}

func TestTheFirstCause(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*scene)
		want   string
	}{
		"healthy":                        {change: func(*scene) {}},
		"an old set's template has gone": {change: func(s *scene) { s.api.Remove("AMachineTemplate default/t") }},
		"a missing template": {func(s *scene) {
			s.api.Remove("AMachineTemplate default/t")
			s.fail("MachineSet", "set", "")
		}, "AMachineTemplate default/t does not exist, and MachineSet set names it in spec.template.spec.infrastructureRef"},
		"a missing class": {func(s *scene) {
			s.fail("Cluster", "c", "")
			s.edit("Cluster", "c", func(o *manifest.Object) {
				o.Set("k", map[string][]string{"v1beta1": {"spec", "topology", "class"}, "v1beta2": {"spec", "topology", "classRef", "name"}}[s.version]...)
			})
		}, "ClusterClass default/k does not exist"},
		"a missing kind": {func(s *scene) {
			s.fail("Cluster", "c", "")
			s.api.Remove("CustomResourceDefinition aclusters." + infra)
		}, "the cluster has no such kind in " + infra},
		"bootstrap comes before the machine that waits for it": {func(s *scene) {
			s.fail("Cluster", "c", "a")
			s.fail("Machine", "m", "b")
			s.fail("AMachine", "m", "waiting for data")
			s.fail("BConfig", "m", "* Data:\n  * no such file\n* More: b")
		}, "BConfig m is not ready: Data: no such file; More: b"},
		"infrastructure comes before machines": {func(s *scene) {
			s.fail("BConfig", "m", "waiting")
			s.edit("ACluster", "c", func(o *manifest.Object) { o.Set("no quota", "status", "failureMessage") })
		}, "ACluster c is not ready: it has failed: no quota"},
		"no status": {func(s *scene) { s.edit("AMachine", "m", func(o *manifest.Object) { o.Remove("status") }) }, "AMachine m is not ready: " + noStatus},
		"a controller has ended": {func(s *scene) {
			s.fail("AMachine", "m", "out of date")
			s.Loop.Providers[1].State, s.Loop.Providers[1].Message = loop.Failed, "it has ended\nmore"
		}, "infrastructure-a, the controller of AMachine, is not running: it has ended;"},
		"a breakpoint":           {func(s *scene) { s.Loop.Providers[0].State = loop.Paused }, "core, the controller of Cluster, is paused in a debugger"},
		"a build":                {change: func(s *scene) { s.Loop.Providers[0].State = loop.Building }},
		"no loop":                {func(s *scene) { s.Loop = status.Report{State: loop.Stopped} }, "the loop is stopped"},
		"a provider is left out": {func(s *scene) { s.Plan.Providers = s.Plan.Providers[:2] }, "no enabled provider has the kind BConfig"},
		"paused": {
			func(s *scene) {
				s.edit("Machine", "m", func(o *manifest.Object) { o.SetAnnotation(pausedAnnotation, "") })
			},
			"`kubectl annotate machines.cluster.x-k8s.io m -n default cluster.x-k8s.io/paused-`",
		},
		"a finalizer": {func(s *scene) {
			s.delete("Cluster", "c", "a")
			s.delete("Machine", "m", "b")
			s.delete("AMachine", "m", "example.com/hold")
			s.api.Wrote("backup", "AMachine default/m", `{"f:metadata": {"f:finalizers": {"v:\"example.com/hold\"": {}}}}`)
			s.api.Remove("BConfig default/m")
			s.fail("ACluster", "c", "")
			s.keepFailing("ACluster", "c", "it holds no deletion up", 0)
		}, "AMachine m was deleted 3h ago, and is held by the finalizer example.com/hold (set by backup)"},
		"a hook's annotation": {func(s *scene) {
			s.delete("Machine", "m", "machine."+core)
			s.edit("Machine", "m", func(o *manifest.Object) { o.SetAnnotation("pre-terminate.delete.hook.machine."+core+"/backup", "a") })
		}, "`kubectl annotate machines.cluster.x-k8s.io m -n default pre-terminate.delete.hook.machine.cluster.x-k8s.io/backup-`"},
		"the core's own finalizer": {func(s *scene) { s.delete("Machine", "m", "machine."+core) }, "removing it by hand would leave the infrastructure behind"},
		"a held upgrade": {func(s *scene) {
			s.setConditions("Cluster", "c", metav1.Condition{Type: "Available", Status: "True"},
				metav1.Condition{Type: topologyCondition, Status: "False", Message: "hook BeforeClusterUpgrade is blocking"})
		}, "hook BeforeClusterUpgrade is blocking"},
		"a pool with no infrastructure": {func(s *scene) {
			s.add(core, "MachinePool", "p", "Cluster default/c", "")
			s.setConditions("MachinePool", "p", metav1.Condition{Type: "Paused", Status: "False"})
			s.edit("MachinePool", "p", func(o *manifest.Object) {
				o.Set(map[string]bool{"bootstrapDataSecretCreated": true, "infrastructureProvisioned": false}, "status", "initialization")
			})
		}, "MachinePool p is not ready"},
		"ready without the flag": {func(s *scene) {
			s.edit("ACluster", "c", func(o *manifest.Object) { o.Remove("status") })
			s.setConditions("ACluster", "c", metav1.Condition{Type: "Ready", Status: "True"})
			s.fail("AMachine", "m", "it does not say what it waits for")
		}, "ACluster c says that it is ready, and has not set status."},
		"no provider ID": {func(s *scene) { s.edit("AMachine", "m", func(o *manifest.Object) { o.Remove("spec") }) }, "has not set spec.providerID"},
		"no endpoint":    {func(s *scene) { s.edit("ACluster", "c", func(o *manifest.Object) { o.Remove("spec") }) }, "has set spec.controlPlaneEndpoint"},
		"a hosted control plane will bring the endpoint": {func(s *scene) {
			s.edit("ACluster", "c", func(o *manifest.Object) { o.Remove("spec") })
			s.addControlPlane()
			s.edit("AControlPlane", "c", func(o *manifest.Object) { o.Remove("status") })
		}, "AControlPlane c is not ready"},
		"no kubeconfig": {(*scene).addControlPlane, "there is no Secret c-kubeconfig"},
		"a kubeconfig without the label": {func(s *scene) {
			s.addControlPlane()
			s.api.Create("{apiVersion: v1, kind: Secret, metadata: {name: c-kubeconfig, namespace: default}}")
		}, "the Secret c-kubeconfig lacks the label"},
		"an external manager": {func(s *scene) {
			s.edit("ACluster", "c", func(o *manifest.Object) {
				o.Remove("status")
				o.SetAnnotation(managedByAnnotation, "terraform")
			})
		}, `leaves it to an external system ("terraform")`},
		"what waits comes last": {func(s *scene) {
			s.fail("BConfig", "m", "Waiting for Cluster control plane to be initialized")
			s.fail("AMachine", "m", "no quota")
		}, "no quota"},
		"what waits in vain": {func(s *scene) { s.fail("AMachine", "m", "WaitingForBootstrapData") }, "WaitingForBootstrapData"},
		"a repeated error": {func(s *scene) {
			s.fail("ACluster", "c", "something general")
			s.fail("Cluster", "c", "")
			s.fail("AMachine", "m", "")
			s.keepFailing("Cluster", "c", "it follows", 0)
			s.keepFailing("AMachine", "m", "the status is invalid", 0)
		}, "core keeps failing on AMachine m: the status is invalid"},
		"a long error": {func(s *scene) { s.keepFailing("AMachine", "m", strings.Repeat("failed to wrap: ", 50)+"the root", 0) }, "the root"},
		"all wait for a cluster that does not answer": {func(s *scene) {
			s.fail("Cluster", "c", "a")
			s.fail("Machine", "m", "Waiting for Cluster control plane to be initialized")
			s.keepLogging("Connect failed", "Cluster", "c", "connection refused", 0)
		}, "Connect failed: connection refused"},
		"an error that no reconcile returns comes after a true cause": {func(s *scene) {
			s.fail("Cluster", "c", "a")
			s.fail("AMachine", "m", "no quota")
			s.keepLogging("Connect failed", "Cluster", "c", "connection refused", 0)
		}, "no quota"},
		"an error of a template": {change: func(s *scene) { s.keepFailing("AMachineTemplate", "t", "no capacity is known", 0) }},
		"an error of what is ready comes late": {func(s *scene) {
			s.fail("AMachine", "m", "no quota")
			s.keepFailing("ACluster", "c", "no tags", 0)
		}, "no quota"},
		"an error that is over": {change: func(s *scene) { s.keepFailing("AMachine", "m", "long ago", time.Minute) }},
		"an error of the last process": {change: func(s *scene) {
			s.keepFailing("AMachine", "m", "fixed", 0)
			s.Launched = map[string]time.Time{"core": time.Now()}
		}},
		"conflicts": {change: func(s *scene) { s.keepFailing("AMachine", "m", "the object has been modified", 0) }},
		"owners in a ring": {func(s *scene) {
			s.api.Adopt("a", "Machine default/m", "MachineSet default/set")
			s.fail("AMachine", "m", "still found")
		}, "still found"},
	} {
		for _, version := range []string{"v1beta1", "v1beta2"} {
			t.Run(name+"/"+version, func(t *testing.T) {
				s := newScene(t, version)
				c.change(s)
				report := s.report()
				fixture.Lacks(t, report.Text(), "Cluster other", "not its business", "Not read")
				if fixture.Equal(t, report.IsHealthy, c.want == ""); c.want != "" {
					fixture.Contains(t, report.Causes[0].Error(), c.want)
					fixture.Equal(t, strings.HasPrefix(report.Text(), "Cause: "), true)
					first, _, _ := strings.Cut(report.Text(), "\n")
					fixture.Contains(t, first, report.Causes[0].Message[len(report.Causes[0].Message)-10:])
				}
			})
		}
	}
}

func TestFiftyMachinesFitOnAScreenWithTheirEvidence(t *testing.T) {
	s := newScene(t, "v1beta2")
	for i := range 50 {
		name := fmt.Sprintf("m-%02d", i)
		s.addMachine(name)
		s.fail("Machine", name, "its machine is not ready")
		s.fail("AMachine", name, "no quota for "+name)
	}
	s.events = fmt.Sprintf(`[{"involvedObject": {"uid": %q}, "type": "Warning", "reason": "Refused", "message": "by the cloud", "count": 7, "lastTimestamp": %q}]`,
		s.api.Get("AMachine default/m-00").GetUID(), time.Now().Format(time.RFC3339))
	for i := range 40 {
		fmt.Fprintf(s.log, `{"msg": "Waiting", "controllerKind": "AMachine", "name": "m-00", "reconcileID": "%d", "err": "quota is 0"}`+"\n", i)
		fmt.Fprintf(s.log, `{"msg": "Step %d", "controllerKind": "AMachine", "name": "m-00"}`+"\n", i)
		fmt.Fprintln(s.log, `{"msg": "Of its owner", "controllerKind": "Machine", "name": "m-00"}`)
	}

	text := s.report().Text()
	fixture.Contains(t, text, "no quota for m-00 (and 49 more like it)", "Machine m-00 (and 49 more like it)",
		"7 times: Refused: by the cloud", "40 times: Waiting: quota is 0", "Step 39", "metadata.ownerReferences")
	fixture.Lacks(t, text, "Of its owner", "m-01", "c-ca")
	fixture.Equal(t, strings.Count(text, "\n") <= 24, true)
}

func TestTextFromObjectsStaysTextAndHoldsNoSecret(t *testing.T) {
	s := newScene(t, "v1beta2")
	const secret = "hush<secret>  value"
	s.Secrets.Add(secret)
	s.fail("AMachine", "m", "<script>alert(1)</script>\x1b[2J\n"+secret)
	s.events = fmt.Sprintf(`[{"involvedObject": {"uid": %q}, "message": %q}]`, s.api.Get("AMachine default/m").GetUID(), secret)
	fmt.Fprintln(s.log, "AMachine m has", secret)

	report := s.report()
	var page strings.Builder
	fixture.Check(t, report.WritePage(&page))
	data, err := json.Marshal(report)
	fixture.Check(t, err)
	for _, output := range []string{report.Text(), page.String(), string(data)} {
		fixture.Lacks(t, output, "hush", "\x1b")
		fixture.Contains(t, output, "AMachine m has [hidden]")
	}
	fixture.Lacks(t, page.String(), "<script", "ZgotmplZ")
	fixture.Contains(t, page.String(), "&lt;script&gt;alert(1)")
}

func TestOnlyThePagesOwnAddressIsServed(t *testing.T) {
	file := t.TempDir() + "/why.html"
	fixture.Write(t, file, "the page")
	address, stop, err := Serve(file)
	fixture.Check(t, err)
	defer stop()

	root := address[:strings.LastIndex(address, "/")]
	for url, want := range map[string]int{address: http.StatusOK, root: http.StatusNotFound, root + "/why.html": http.StatusNotFound} {
		response, err := http.Get(url)
		fixture.Check(t, err)
		fixture.Check(t, response.Body.Close())
		fixture.Equal(t, response.StatusCode, want)
	}
}

func TestManyClustersAreExplainedFromOneReadingOfTheLog(t *testing.T) {
	s := newScene(t, "v1beta2")
	for _, name := range []string{"c", "other"} {
		fmt.Fprintf(s.log, `{"msg": "about %[1]s", "controllerKind": "Cluster", "Cluster": "default/%[1]s"}`+"\n", name)
	}
	s.Logs = &logs.Stream{}
	defer s.Logs.Close()
	s.Logs.AddStored(loop.Of("/a"), "core")

	var clusters []manifest.Ref
	for _, name := range []string{"c", "gone", "other"} {
		clusters = append(clusters, manifest.Ref{Namespace: "default", Name: name})
	}
	reports, err := s.Explain(t.Context(), clusters...)
	fixture.Fails(t, err, "the Cluster gone is gone")
	fixture.Equal(t, len(reports), 2)
	fixture.Equal(t, []bool{reports[0].IsHealthy, reports[1].IsHealthy}, []bool{true, false})
	fixture.Equal(t, len(reports[1].Objects), 1)
	for _, report := range reports {
		cluster := report.Objects[0]
		fixture.Equal(t, len(cluster.Log), 1)
		fixture.Equal(t, cluster.Log[0].Text, "about "+cluster.Name)
	}
}

func TestANameInAPrintedCommandIsQuoted(t *testing.T) {
	o := &Object{Name: "a b;$(c)", Namespace: "default", node: node{resource: "roles", ref: manifest.Ref{APIVersion: "x.io/v1"}}}
	fixture.Equal(t, o.kubectlName(), "roles.x.io 'a b;$(c)' -n default")
}

func TestAClusterOfTheSameNameElsewhereKeepsItsLines(t *testing.T) {
	s := newScene(t, "v1beta2")
	for _, namespace := range []string{"default", "elsewhere"} {
		fmt.Fprintf(s.log, `I0102 03:04:05.000006 1 a.go:1] "Event in %[1]s" object={"kind":"Cluster","namespace":%[1]q,"name":"c","uid":"a"}`+"\n", namespace)
	}

	var lines []string
	for _, o := range s.report().Objects {
		for _, line := range o.Log {
			lines = append(lines, o.Kind+": "+line.Text)
		}
	}
	fixture.Equal(t, lines, []string{"Cluster: Event in default"})
}
