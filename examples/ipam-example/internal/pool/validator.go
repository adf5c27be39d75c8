package pool

import (
	"context"
	"fmt"
	"net/netip"

	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"example.com/tilt-prepare-examples/ipam-example/api/v1alpha1"
)

// Validator refuses pools whose network cannot be parsed.
type Validator struct{}

// ValidateCreate checks a new pool.
func (Validator) ValidateCreate(_ context.Context, pool *v1alpha1.AddressPool) (admission.Warnings, error) {
	if _, err := netip.ParsePrefix(pool.Spec.CIDR); err != nil {
		return nil, fmt.Errorf("spec.cidr: %q is not a network such as 10.0.0.0/24", pool.Spec.CIDR)
	}
	return nil, nil
}

// ValidateUpdate checks a changed pool.
func (v Validator) ValidateUpdate(ctx context.Context, _, pool *v1alpha1.AddressPool) (admission.Warnings, error) {
	return v.ValidateCreate(ctx, pool)
}

// ValidateDelete allows any deletion.
func (Validator) ValidateDelete(context.Context, *v1alpha1.AddressPool) (admission.Warnings, error) {
	return nil, nil
}
