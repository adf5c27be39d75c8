package template

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
)

// progress is the part of a status in which the core says how far an object is. The first two fields are v1beta1's.
type progress struct {
	InfrastructureReady, ControlPlaneReady bool
	Initialization                         struct{ InfrastructureProvisioned, ControlPlaneInitialized bool }
}

func (p progress) isProvisioned() bool {
	return p.InfrastructureReady || p.Initialization.InfrastructureProvisioned
}

type machineSpec struct {
	ProviderID string
	Bootstrap  struct{ DataSecretName string }
}

// machines is a Machine, or a MachineDeployment, MachineSet or MachinePool, which have the template.
type machines struct {
	Metadata metav1.ObjectMeta
	Spec     struct {
		machineSpec
		Replicas int
		Template struct{ Spec machineSpec }
	}
	Status progress
}

// whyNotProvisioned returns what a Cluster lacks to be provisioned, or "". It needs its infrastructure, and each machine
// that can come without a running control plane: those that have their bootstrap data, and at least one if it is to have
// any. Once the control plane is initialized, all workers can.
func whyNotProvisioned(ctx context.Context, client *kube.Client, ref manifest.Ref, cluster liveCluster) (string, error) {
	if !cluster.Status.isProvisioned() {
		return "it waits for its infrastructure", nil
	}
	byKind, err := listMachines(ctx, client, ref)
	if err != nil {
		return "", err
	}
	isInitialized := cluster.Status.ControlPlaneReady || cluster.Status.Initialization.ControlPlaneInitialized
	canCome := func(spec machineSpec) bool { return isInitialized || spec.Bootstrap.DataSecretName != "" }

	provisioned := map[string]int{}
	for _, machine := range byKind["Machine"] {
		switch labels := machine.Metadata.Labels; {
		case machine.Status.isProvisioned() && machine.Spec.ProviderID != "":
			provisioned["Machine"]++
			provisioned["MachineSet "+labels[manifest.ClusterGroup+"/set-name"]]++
			provisioned["MachineDeployment "+labels[manifest.ClusterGroup+"/deployment-name"]]++
		case canCome(machine.Spec.machineSpec):
			return "it waits for the Machine " + machine.Metadata.Name, nil
		}
	}

	wantsAny := len(byKind["Machine"]) > 0
	for _, kind := range []string{"MachineDeployment", "MachineSet"} {
		for _, group := range byKind[kind] {
			name := kind + " " + group.Metadata.Name
			isPartOfDeployment := kind == "MachineSet" && metav1.GetControllerOf(&group.Metadata) != nil
			if !isPartOfDeployment && canCome(group.Spec.Template.Spec) && provisioned[name] < group.Spec.Replicas {
				return fmt.Sprintf("the %s has %d of its %d Machines", name, provisioned[name], group.Spec.Replicas), nil
			}
			wantsAny = wantsAny || group.Spec.Replicas > 0
		}
	}
	for _, pool := range byKind["MachinePool"] {
		if canCome(pool.Spec.Template.Spec) && !pool.Status.isProvisioned() {
			return "it waits for the MachinePool " + pool.Metadata.Name, nil
		}
	}
	if provisioned["Machine"] > 0 {
		return "", nil
	}

	hasMachines, err := controlPlaneHasMachines(ctx, client, cluster)
	if wantsAny || hasMachines {
		return "none of its Machines is", err
	}
	return "", err
}

// listMachines returns a Cluster's Machines and groups of them by kind, without those that are being deleted.
func listMachines(ctx context.Context, client *kube.Client, cluster manifest.Ref) (map[string][]machines, error) {
	byKind := map[string][]machines{}
	for _, kind := range []string{"Machine", "MachineSet", "MachineDeployment", "MachinePool"} {
		all := manifest.Ref{APIVersion: cluster.APIVersion, Kind: kind, Namespace: cluster.Namespace}
		listed, err := kube.List[machines](ctx, client, all, manifest.ClusterLabel+"="+cluster.Name)
		if err != nil {
			return nil, err
		}
		byKind[kind] = slices.DeleteFunc(listed, func(m machines) bool { return m.Metadata.DeletionTimestamp != nil })
	}
	return byKind, nil
}

// controlPlaneHasMachines reports whether a Cluster's control plane is one that makes Machines.
func controlPlaneHasMachines(ctx context.Context, client *kube.Client, cluster liveCluster) (bool, error) {
	named := cluster.Spec.ControlPlaneRef
	if named.Name == "" {
		return false, nil
	}
	ref, err := client.Stored(ctx, cmp.Or(named.APIGroup, schema.FromAPIVersionAndKind(named.APIVersion, named.Kind).Group), named.Kind)
	if err != nil || ref.Kind == "" {
		return false, err
	}

	var controlPlane struct {
		Spec struct{ MachineTemplate *struct{} }
	}
	ref.Namespace, ref.Name = cluster.Metadata.Namespace, named.Name
	_, err = client.Get(ctx, ref, &controlPlane)
	return controlPlane.Spec.MachineTemplate != nil, err
}
