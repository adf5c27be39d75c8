// Command ipam-example is a small IPAM provider with a CRD and a validating webhook.
package main

import (
	"errors"
	"flag"
	"log"

	"k8s.io/apimachinery/pkg/runtime"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	"example.com/tilt-prepare-examples/ipam-example/api/v1alpha1"
	"example.com/tilt-prepare-examples/ipam-example/internal/pool"
)

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	options := ctrl.Options{Scheme: runtime.NewScheme(), LeaderElectionID: "ipam-example"}
	var webhooks webhook.Options
	flag.BoolVar(&options.LeaderElection, "leader-elect", false, "Run only while holding the lease.")
	flag.StringVar(&options.HealthProbeBindAddress, "health-addr", ":9440", "Address of the health endpoints.")
	flag.StringVar(&options.Metrics.BindAddress, "metrics-bind-address", ":8080", "Address of the metrics endpoint.")
	flag.StringVar(&options.PprofBindAddress, "profiler-address", "", "Address of the profiler.")
	flag.IntVar(&webhooks.Port, "webhook-port", webhook.DefaultPort, "Port of the webhook server.")
	flag.StringVar(&webhooks.CertDir, "webhook-cert-dir", "", "Folder that holds tls.crt and tls.key.")
	flag.Parse()
	ctrl.SetLogger(zap.New(zap.ConsoleEncoder()))

	if err := v1alpha1.AddToScheme(options.Scheme); err != nil {
		return err
	}
	options.WebhookServer = webhook.NewServer(webhooks)
	manager, err := ctrl.NewManager(ctrl.GetConfigOrDie(), options)
	if err != nil {
		return err
	}
	reconciler := reconcile.AsReconciler(manager.GetClient(), pool.Reconciler{Client: manager.GetClient()})
	if err := errors.Join(
		ctrl.NewControllerManagedBy(manager).For(&v1alpha1.AddressPool{}).Complete(reconciler),
		ctrl.NewWebhookManagedBy(manager, &v1alpha1.AddressPool{}).WithValidator(pool.Validator{}).Complete(),
		manager.AddHealthzCheck("ping", healthz.Ping),
		manager.AddReadyzCheck("webhook", manager.GetWebhookServer().StartedChecker()),
	); err != nil {
		return err
	}
	return manager.Start(ctrl.SetupSignalHandler())
}
