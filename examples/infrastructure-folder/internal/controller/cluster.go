// Package controller has the reconcilers.
package controller

import (
	"context"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util"
	"sigs.k8s.io/cluster-api/util/annotations"
	"sigs.k8s.io/cluster-api/util/conditions"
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

// ClusterReconciler keeps a network for each FolderCluster.
type ClusterReconciler struct {
	client.Client
	Cloud cloud.Cloud
}

// +kubebuilder:rbac:groups=infrastructure.cluster.x-k8s.io,resources=folderclusters,verbs=get;list;watch;update;patch
// +kubebuilder:rbac:groups=infrastructure.cluster.x-k8s.io,resources=folderclusters/status,verbs=get;update;patch
// +kubebuilder:rbac:groups=cluster.x-k8s.io,resources=clusters,verbs=get;list;watch

// Reconcile makes or deletes the network.
func (r *ClusterReconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	folderCluster := &infrav1.FolderCluster{}
	if err := r.Get(ctx, request.NamespacedName, folderCluster); err != nil || annotations.IsExternallyManaged(folderCluster) {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}

	// The core sets the owner, and that starts another reconcile.
	cluster, err := util.GetOwnerCluster(ctx, r.Client, folderCluster.ObjectMeta)
	if cluster == nil {
		return ctrl.Result{}, err
	}
	ctx = ctrl.LoggerInto(ctx, ctrl.LoggerFrom(ctx).WithValues("Cluster", client.ObjectKeyFromObject(cluster)))

	// The finalizer is stored before anything is created, so that nothing can be left behind.
	if isAdded, err := finalizers.EnsureFinalizer(ctx, r.Client, folderCluster, infrav1.ClusterFinalizer); err != nil || isAdded {
		return ctrl.Result{}, err
	}
	if isPaused, hasChanged, err := paused.EnsurePausedCondition(ctx, r.Client, cluster, folderCluster); err != nil || isPaused || hasChanged {
		return ctrl.Result{}, err
	}

	helper, err := patch.NewHelper(folderCluster, r.Client)
	if err != nil {
		return ctrl.Result{}, err
	}
	err = r.reconcileNetwork(ctx, folderCluster)
	return ctrl.Result{}, errors.Join(err, helper.Patch(ctx, folderCluster))
}

func (r *ClusterReconciler) reconcileNetwork(ctx context.Context, folderCluster *infrav1.FolderCluster) error {
	network, err := r.Cloud.Find(cloud.Network, tagOf(folderCluster))
	if err != nil {
		return err
	}

	if !folderCluster.DeletionTimestamp.IsZero() {
		if network != nil {
			if err := r.Cloud.Delete(network.ID); err != nil {
				return err
			}
			ctrl.LoggerFrom(ctx).Info("Deleted the network", "id", network.ID)
		}
		controllerutil.RemoveFinalizer(folderCluster, infrav1.ClusterFinalizer)
		return nil
	}

	if network == nil {
		network, err = r.Cloud.Create(cloud.Network, tagOf(folderCluster), "")
		if err != nil {
			setReady(folderCluster, metav1.ConditionFalse, "CreateFailed", err.Error())
			return fmt.Errorf("creating the network: %w", err)
		}
		ctrl.LoggerFrom(ctx).Info("Created the network", "id", network.ID)
	}

	if !folderCluster.Spec.ControlPlaneEndpoint.IsValid() {
		// Nothing listens there, since this cloud's VMs are only files.
		folderCluster.Spec.ControlPlaneEndpoint = clusterv1.APIEndpoint{Host: "127.0.0.1", Port: 11149}
	}
	folderCluster.Status.NetworkID = network.ID
	folderCluster.Status.Initialization.Provisioned = new(true)
	setReady(folderCluster, metav1.ConditionTrue, "Ready", "")
	return nil
}

// SetupWithManager registers the controller.
func (r *ClusterReconciler) SetupWithManager(ctx context.Context, manager ctrl.Manager) error {
	toFolderCluster := util.ClusterToInfrastructureMapFunc(ctx, infrav1.GroupVersion.WithKind("FolderCluster"), manager.GetClient(), &infrav1.FolderCluster{})
	return ctrl.NewControllerManagedBy(manager).
		For(&infrav1.FolderCluster{}).
		Watches(&clusterv1.Cluster{}, handler.EnqueueRequestsFromMapFunc(toFolderCluster),
			builder.WithPredicates(predicates.ClusterPausedTransitions(manager.GetScheme(), manager.GetLogger()))).
		Complete(r)
}

func setReady(o conditions.Setter, status metav1.ConditionStatus, reason, message string) {
	conditions.Set(o, metav1.Condition{Type: clusterv1.ReadyCondition, Status: status, Reason: reason, Message: message})
}

// tagOf returns the tag of an object's resource in the cloud. It is made from the name, which outlives a move or a restore.
// The UID and the status do not.
func tagOf(o client.Object) string { return client.ObjectKeyFromObject(o).String() }
