package controller

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util"
	"sigs.k8s.io/cluster-api/util/finalizers"
	"sigs.k8s.io/cluster-api/util/patch"
	"sigs.k8s.io/cluster-api/util/paused"
	"sigs.k8s.io/cluster-api/util/predicates"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	infrav1 "example.com/tilt-prepare-examples/infrastructure-folder/api/v1alpha1"
	"example.com/tilt-prepare-examples/infrastructure-folder/internal/cloud"
)

// MachineReconciler keeps a VM for each FolderMachine.
type MachineReconciler struct {
	client.Client
	Cloud cloud.Cloud
}

// +kubebuilder:rbac:groups=infrastructure.cluster.x-k8s.io,resources=foldermachines,verbs=get;list;watch;update;patch
// +kubebuilder:rbac:groups=infrastructure.cluster.x-k8s.io,resources=foldermachines/status,verbs=get;update;patch
// +kubebuilder:rbac:groups=cluster.x-k8s.io,resources=machines,verbs=get;list;watch
// +kubebuilder:rbac:groups="",resources=secrets,verbs=get

// Reconcile makes or deletes the VM.
func (r *MachineReconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	folderMachine := &infrav1.FolderMachine{}
	if err := r.Get(ctx, request.NamespacedName, folderMachine); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}

	// The core sets the owner, and that starts another reconcile.
	machine, err := util.GetOwnerMachine(ctx, r.Client, folderMachine.ObjectMeta)
	if machine == nil {
		return ctrl.Result{}, err
	}
	cluster, err := util.GetClusterByName(ctx, r.Client, machine.Namespace, machine.Spec.ClusterName)
	if err != nil {
		return ctrl.Result{}, err
	}
	ctx = ctrl.LoggerInto(ctx, ctrl.LoggerFrom(ctx).WithValues("Cluster", client.ObjectKeyFromObject(cluster)))

	// The finalizer is stored before anything is created, so that nothing can be left behind.
	if isAdded, err := finalizers.EnsureFinalizer(ctx, r.Client, folderMachine, infrav1.MachineFinalizer); err != nil || isAdded {
		return ctrl.Result{}, err
	}
	if isPaused, hasChanged, err := paused.EnsurePausedCondition(ctx, r.Client, cluster, folderMachine); err != nil || isPaused || hasChanged {
		return ctrl.Result{}, err
	}

	helper, err := patch.NewHelper(folderMachine, r.Client)
	if err != nil {
		return ctrl.Result{}, err
	}
	if folderMachine.DeletionTimestamp.IsZero() {
		err = r.ensureVM(ctx, cluster, machine, folderMachine)
	} else {
		err = r.deleteVM(ctx, folderMachine)
	}
	return ctrl.Result{}, errors.Join(err, helper.Patch(ctx, folderMachine))
}

func (r *MachineReconciler) ensureVM(ctx context.Context, cluster *clusterv1.Cluster, machine *clusterv1.Machine, folderMachine *infrav1.FolderMachine) error {
	vm, err := r.Cloud.Find(cloud.VM, tagOf(folderMachine))
	if err != nil {
		return err
	}

	if vm == nil {
		if reason := whyNoVMYet(cluster, machine, folderMachine); reason != "" {
			setReady(folderMachine, metav1.ConditionFalse, reason, "")
			return nil
		}
		vm, err = r.createVM(ctx, *machine.Spec.Bootstrap.DataSecretName, folderMachine)
		if err != nil {
			setReady(folderMachine, metav1.ConditionFalse, "CreateFailed", err.Error())
			return err
		}
	}

	folderMachine.Spec.ProviderID = "folder://" + vm.ID
	folderMachine.Status.InstanceID = vm.ID
	folderMachine.Status.Addresses = []clusterv1.MachineAddress{{Type: clusterv1.MachineHostName, Address: vm.ID}}
	folderMachine.Status.Initialization.Provisioned = new(true)
	setReady(folderMachine, metav1.ConditionTrue, "Ready", "")
	return nil
}

// whyNoVMYet returns the reason not to create a VM now, or "".
func whyNoVMYet(cluster *clusterv1.Cluster, machine *clusterv1.Machine, folderMachine *infrav1.FolderMachine) string {
	switch {
	case folderMachine.Spec.ProviderID != "":
		return "VMDeletedFromOutside"
	case !ptr.Deref(cluster.Status.Initialization.InfrastructureProvisioned, false):
		return clusterv1.WaitingForClusterInfrastructureReadyReason
	case machine.Spec.Bootstrap.DataSecretName == nil:
		return clusterv1.WaitingForBootstrapDataReason
	}
	return ""
}

func (r *MachineReconciler) createVM(ctx context.Context, dataSecret string, folderMachine *infrav1.FolderMachine) (*cloud.Resource, error) {
	userData := &corev1.Secret{}
	if err := r.Get(ctx, client.ObjectKey{Namespace: folderMachine.Namespace, Name: dataSecret}, userData); err != nil {
		return nil, fmt.Errorf("reading the bootstrap data: %w", err)
	}
	vm, err := r.Cloud.Create(cloud.VM, tagOf(folderMachine), folderMachine.Spec.Size)
	if err != nil {
		return nil, fmt.Errorf("creating the VM: %w", err)
	}
	ctrl.LoggerFrom(ctx).Info("Created the VM", "id", vm.ID, "userDataBytes", len(userData.Data["value"]))
	return vm, nil
}

func (r *MachineReconciler) deleteVM(ctx context.Context, folderMachine *infrav1.FolderMachine) error {
	vm, err := r.Cloud.Find(cloud.VM, tagOf(folderMachine))
	if err != nil {
		return err
	}
	if vm != nil {
		if err := r.Cloud.Delete(vm.ID); err != nil {
			return err
		}
		ctrl.LoggerFrom(ctx).Info("Deleted the VM", "id", vm.ID)
	}
	controllerutil.RemoveFinalizer(folderMachine, infrav1.MachineFinalizer)
	return nil
}

// SetupWithManager registers the controller.
func (r *MachineReconciler) SetupWithManager(manager ctrl.Manager) error {
	clusterToMachines, err := util.ClusterToTypedObjectsMapper(manager.GetClient(), &infrav1.FolderMachineList{}, manager.GetScheme())
	if err != nil {
		return err
	}
	return ctrl.NewControllerManagedBy(manager).
		For(&infrav1.FolderMachine{}).
		Watches(&clusterv1.Machine{}, handler.EnqueueRequestsFromMapFunc(util.MachineToInfrastructureMapFunc(infrav1.GroupVersion.WithKind("FolderMachine")))).
		Watches(&clusterv1.Cluster{}, handler.EnqueueRequestsFromMapFunc(clusterToMachines),
			builder.WithPredicates(predicates.ClusterPausedTransitionsOrInfrastructureProvisioned(manager.GetScheme(), manager.GetLogger()))).
		Complete(r)
}
