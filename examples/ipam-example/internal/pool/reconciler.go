// Package pool reconciles and validates address pools.
package pool

import (
	"context"
	"net/netip"

	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"example.com/tilt-prepare-examples/ipam-example/api/v1alpha1"
	"example.com/tilt-prepare-examples/ipam-example/internal/network"
)

// Reconciler gives each pool its gateway.
type Reconciler struct {
	Client client.Client
}

// Reconcile brings one pool's status up to date.
func (r Reconciler) Reconcile(ctx context.Context, pool *v1alpha1.AddressPool) (ctrl.Result, error) {
	prefix, err := netip.ParsePrefix(pool.Spec.CIDR)
	if err != nil {
		return ctrl.Result{}, reconcile.TerminalError(err)
	}
	gateway := network.Gateway(prefix).String()
	if pool.Status.Gateway == gateway {
		return ctrl.Result{}, nil
	}
	pool.Status.Gateway = gateway
	ctrl.LoggerFrom(ctx).Info("Setting the gateway", "gateway", gateway)
	return ctrl.Result{}, r.Client.Status().Update(ctx, pool)
}
