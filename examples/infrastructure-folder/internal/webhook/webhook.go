// Package webhook has the admission webhooks.
package webhook

import (
	"context"
	"errors"
	"fmt"

	"sigs.k8s.io/cluster-api/util/topology"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	infrav1 "example.com/tilt-prepare-examples/infrastructure-folder/api/v1alpha1"
)

// Setup registers the webhooks.
func Setup(manager ctrl.Manager) error {
	return errors.Join(
		ctrl.NewWebhookManagedBy(manager, &infrav1.FolderMachine{}).WithDefaulter(machine{}).WithValidator(machine{}).Complete(),
		ctrl.NewWebhookManagedBy(manager, &infrav1.FolderMachineTemplate{}).WithValidator(machineTemplate{}).Complete(),
	)
}

// +kubebuilder:webhook:path=/mutate-infrastructure-cluster-x-k8s-io-v1alpha1-foldermachine,mutating=true,failurePolicy=fail,sideEffects=None,groups=infrastructure.cluster.x-k8s.io,resources=foldermachines,verbs=create;update,versions=v1alpha1,name=mfoldermachine.infrastructure.cluster.x-k8s.io,admissionReviewVersions=v1
// +kubebuilder:webhook:path=/validate-infrastructure-cluster-x-k8s-io-v1alpha1-foldermachine,mutating=false,failurePolicy=fail,sideEffects=None,groups=infrastructure.cluster.x-k8s.io,resources=foldermachines,verbs=create;update,versions=v1alpha1,name=vfoldermachine.infrastructure.cluster.x-k8s.io,admissionReviewVersions=v1

type machine struct{}

func (machine) Default(_ context.Context, m *infrav1.FolderMachine) error {
	if m.Spec.Size == "" {
		m.Spec.Size = "small"
	}
	return nil
}

func (machine) ValidateCreate(_ context.Context, m *infrav1.FolderMachine) (admission.Warnings, error) {
	if m.Spec.Size != "small" && m.Spec.Size != "large" {
		return nil, fmt.Errorf("spec.size must be small or large, not %q", m.Spec.Size)
	}
	return nil, nil
}

func (machine) ValidateUpdate(_ context.Context, old, m *infrav1.FolderMachine) (admission.Warnings, error) {
	if old.Spec.Size != m.Spec.Size {
		return nil, errors.New("spec.size is immutable")
	}
	return nil, nil
}

func (machine) ValidateDelete(context.Context, *infrav1.FolderMachine) (admission.Warnings, error) {
	return nil, nil
}

// +kubebuilder:webhook:path=/validate-infrastructure-cluster-x-k8s-io-v1alpha1-foldermachinetemplate,mutating=false,failurePolicy=fail,sideEffects=None,groups=infrastructure.cluster.x-k8s.io,resources=foldermachinetemplates,verbs=update,versions=v1alpha1,name=vfoldermachinetemplate.infrastructure.cluster.x-k8s.io,admissionReviewVersions=v1

type machineTemplate struct{}

func (machineTemplate) ValidateCreate(context.Context, *infrav1.FolderMachineTemplate) (admission.Warnings, error) {
	return nil, nil
}

func (machineTemplate) ValidateUpdate(ctx context.Context, old, t *infrav1.FolderMachineTemplate) (admission.Warnings, error) {
	request, err := admission.RequestFromContext(ctx)
	if err != nil {
		return nil, err
	}
	// The topology controller finds out what has changed by a dry run, which must pass.
	if !topology.IsDryRunRequest(request, t) && old.Spec.Template.Spec != t.Spec.Template.Spec {
		return nil, errors.New("spec.template.spec is immutable")
	}
	return nil, nil
}

func (machineTemplate) ValidateDelete(context.Context, *infrav1.FolderMachineTemplate) (admission.Warnings, error) {
	return nil, nil
}
