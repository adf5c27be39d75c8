// Command other-greeter is a plain controller: it writes a greeting into each ConfigMap labelled example.com/greet.
package main

import (
	"context"
	"errors"
	"flag"
	"log"
	"os"

	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

func main() {
	var options ctrl.Options
	flag.StringVar(&options.HealthProbeBindAddress, "health-probe-bind-address", ":8081", "Address of the health endpoints.")
	flag.StringVar(&options.Metrics.BindAddress, "metrics-bind-address", ":8080", "Address of the metrics endpoint.")
	flag.Parse()
	ctrl.SetLogger(zap.New(zap.ConsoleEncoder()))

	manager, err := ctrl.NewManager(ctrl.GetConfigOrDie(), options)
	if err != nil {
		log.Fatal(err)
	}
	reconciler := reconcile.AsReconciler(manager.GetClient(), greeter{manager.GetClient()})
	if err := errors.Join(
		ctrl.NewControllerManagedBy(manager).For(&corev1.ConfigMap{}).Complete(reconciler),
		manager.AddReadyzCheck("ping", healthz.Ping),
	); err != nil {
		log.Fatal(err)
	}
	if err := manager.Start(ctrl.SetupSignalHandler()); err != nil {
		log.Fatal(err)
	}
}

type greeter struct {
	client client.Client
}

func (g greeter) Reconcile(ctx context.Context, configMap *corev1.ConfigMap) (ctrl.Result, error) {
	name, wanted := configMap.Labels["example.com/greet"]
	greeting := os.Getenv("GREETING") + ", " + name + ", from " + os.Getenv("POD_NAMESPACE")
	if !wanted || configMap.Data["greeting"] == greeting {
		return ctrl.Result{}, nil
	}
	if configMap.Data == nil {
		configMap.Data = map[string]string{}
	}
	configMap.Data["greeting"] = greeting
	return ctrl.Result{}, g.client.Update(ctx, configMap)
}
