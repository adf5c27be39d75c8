//go:build e2e

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/test/internal/harness"
)

const (
	machineController = "internal/controller/machine.go"
	folderRole        = "config/rbac/role.yaml"
)

// awaitFindings runs `check` until it has one finding for each of some texts, and no other.
func awaitFindings(p *harness.Project, wanted ...string) {
	p.T.Helper()
	var output string
	defer func() { p.T.Log("\n" + output) }()
	fixture.Eventually(p.T, fmt.Sprintf("check says %q", wanted), func() bool {
		output, _ = p.Try("tilt-prepare", "check")
		isMissing := func(text string) bool { return !strings.Contains(output, text) }
		return !slices.ContainsFunc(wanted, isMissing)
	})
	fixture.Equal(p.T, strings.Count(output, "Its entry for check.ignore"), len(wanted))
}

// awaitCause waits until the first line of `why` has all of some parts.
func awaitCause(p *harness.Project, cluster string, parts ...string) {
	p.T.Helper()
	var output string
	defer func() { p.T.Log("\n" + output) }()
	fixture.Eventually(p.T, fmt.Sprintf("why begins with %q", parts), func() bool {
		output = p.Run("tilt-prepare", "why", cluster)
		first, _, _ := strings.Cut(output, "\n")
		return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(first, part) })
	})
}

func TestTheMistakesInAProvidersFilesAreNamed(t *testing.T) {
	p := harness.NewInfrastructureClone(t)
	fixture.Contains(t, p.Run("tilt-prepare", "check"), "Checked: the manifests of folder", "No fault was found")

	for _, mistake := range []struct{ file, old, replacement, want string }{
		{"config/rbac/kustomization.yaml", "- leader_election.yaml\n", "", "may not create leases"},
		{"config/crd/kustomization.yaml", "- bases/infrastructure.cluster.x-k8s.io_folderclustertemplates.yaml\n", "", "FolderClusterTemplate is in no enabled"},
		{"metadata.yaml", "v1beta2", "v1alpha4", "metadata.yaml gives the newest series the contract v1alpha4"},
		{"config/default/kustomization.yaml", "capf-system/capf-serving-cert", "old/cert", "have no such Certificate"},
		{"config/default/kustomization.yaml", "namespace: capf-system", "namespace: other", "as capf-webhook-service.other.svc"},
		{"config/crd/kustomization.yaml", "/v1beta2:", "/v1beta1:", "correct the label to `cluster.x-k8s.io/v1beta2: v1alpha1`"},
	} {
		p.Replace(mistake.file, mistake.old, mistake.replacement)
		fixture.Contains(t, p.Exits(1, "tilt-prepare", "check"), mistake.want)
		p.Run("git", "checkout", ".")
	}
}

func TestTheMistakesOfARunningProviderAreNamed(t *testing.T) {
	p := startFolder(t)
	fixture.Contains(t, p.Run("tilt-prepare", "explain", "core"), "the Go module sigs.k8s.io/cluster-api@v1.14.2")
	apply := func(flavor, name string, flags ...string) {
		p.Run(append([]string{"tilt-prepare", "template", "apply", flavor, "--cluster-name=" + name}, flags...)...)
	}

	t.Log("The correct provider has no finding in any flavor")
	whileChecked(p, func() {
		for _, flavor := range []string{"bare", "default", "topology"} {
			apply(flavor, flavor, "--wait=provisioned")
		}
	})
	fixture.Contains(t, p.Run("tilt-prepare", "check"), "the reconcile counts of folder", "No fault was found")
	fixture.Lacks(t, p.Run("tilt-prepare", "why", "default"), "has not set", "folder keeps failing")

	t.Log("A missing rule of RBAC")
	plant(p, [3]string{folderRole, "  - secrets\n", "  - configmaps\n"})
	apply("bare", "denied")
	awaitCause(p, "denied", "folder keeps failing on FolderMachine denied-0", `cannot get resource "secrets"`)
	awaitFindings(p, "denied: folder may not get secrets")

	t.Log("A short requeue, a CRD that is behind its Go type, an owner with no right to it, and the wrong finalizer")
	plant(p,
		[3]string{machineController, "return ctrl.Result{}, errors.Join(", "return ctrl.Result{RequeueAfter: 30e6}, errors.Join("},
		[3]string{"api/v1alpha1/foldermachine_types.go", "	InstanceID string", "	PowerState string `json:\"powerState,omitempty\"`\n	InstanceID string"},
		[3]string{machineController, `	ctrl.LoggerFrom(ctx).Info("Created the VM"`, `	folderMachine.Status.PowerState = "on"
	console := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: folderMachine.Namespace, Name: folderMachine.Name + "-console"}}
	if err := errors.Join(controllerutil.SetControllerReference(folderMachine, console, r.Scheme()), r.Create(ctx, console)); err != nil {
		return nil, err
	}
	ctrl.LoggerFrom(ctx).Info("Created the VM"`},
		[3]string{folderRole, "  - secrets\n  verbs:\n", "  - secrets\n  verbs:\n  - create\n"},
		[3]string{machineController, "RemoveFinalizer(folderMachine, infrav1.MachineFinalizer)", "RemoveFinalizer(folderMachine, infrav1.ClusterFinalizer)"},
	)
	apply("bare", "held", "--wait=provisioned")
	awaitFindings(p, "hot-loop: folder runs its controller foldermachine", "pruned: folder writes status.powerState",
		"may not update foldermachines.infrastructure.cluster.x-k8s.io/finalizers")
	p.Run("kubectl", "delete", "cluster", "held", "denied", "--wait=false")
	awaitCause(p, "held", "FolderMachine held-0 was deleted", "foldermachine.infrastructure.cluster.x-k8s.io/vm")

	t.Log("No provider ID, a nil pointer, and a webhook that refuses the core's dry run")
	plant(p,
		[3]string{machineController, `folderMachine.Spec.ProviderID = "folder://" + vm.ID`, ""},
		[3]string{machineController, "case machine.Spec.Bootstrap.DataSecretName == nil:", "case false:"},
		[3]string{"internal/webhook/webhook.go", "!topology.IsDryRunRequest(request, t) &&", "(topology.IsDryRunRequest(request, t) || true) &&"},
	)
	apply("bare", "nameless")
	p.Run("kubectl", "patch", "cluster", "topology", "--type=merge", `--patch={"spec": {"topology": {"variables": [{"name": "workerSize", "value": "large"}]}}}`)
	awaitCause(p, "nameless", "FolderMachine nameless-0", "has not set spec.providerID")
	awaitCause(p, "default", "folder keeps failing on FolderMachine default-md", "nil pointer")
	awaitFindings(p, "has not set spec.providerID", "panic: folder has panicked at "+p.Path(machineController), "as a dry run")
	p.Run("kubectl", "delete", "machinedeployments", "--selector=cluster.x-k8s.io/cluster-name=default", "--wait=false")

	t.Log("A time in a condition, and a cluster that never says that it is provisioned")
	plant(p,
		[3]string{machineController, `ConditionTrue, "Ready", "")`, `ConditionTrue, "Ready", "Last seen at "+metav1.NowMicro().String())`},
		[3]string{"internal/controller/cluster.go", "folderCluster.Status.Initialization.Provisioned = new(true)", ""},
		[3]string{"internal/webhook/webhook.go", "!topology.IsDryRunRequest(request, t) &&", "(topology.IsDryRunRequest(request, t) || true) &&"},
	)
	apply("bare", "never")
	awaitCause(p, "never", "FolderCluster never", "has not set status.initialization.provisioned")
	awaitCause(p, "topology", "core keeps failing on Cluster topology", "spec.template.spec is immutable")
	p.Run("kubectl", "delete", "cluster", "topology", "default", "nameless", "--wait=false")
	awaitFindings(p, "hot-loop: folder", "has not set status.initialization.provisioned")

	t.Log("A mistyped path of a webhook")
	p.Run("git", "checkout", ".")
	p.Replace("config/webhook/manifests.yaml", "-v1alpha1-foldermachinetemplate", "-v1beta1-foldermachinetemplate")
	fixture.Contains(t, fmt.Sprint(p.Status("--wait")), "failed", "-v1beta1-foldermachinetemplate")
}
