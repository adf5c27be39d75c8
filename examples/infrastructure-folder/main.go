// Command infrastructure-folder is a small infrastructure provider, whose cloud is a folder.
package main

import (
	"errors"
	"flag"
	"os"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	infrav1 "example.com/tilt-prepare-examples/infrastructure-folder/api/v1alpha1"
	"example.com/tilt-prepare-examples/infrastructure-folder/internal/cloud"
	"example.com/tilt-prepare-examples/infrastructure-folder/internal/controller"
	folderwebhook "example.com/tilt-prepare-examples/infrastructure-folder/internal/webhook"
)

func main() {
	if err := run(); err != nil {
		ctrl.Log.WithName("setup").Error(err, "Failed to run the manager")
		os.Exit(1)
	}
}

func run() error {
	metricsAddress := flag.String("metrics-bind-address", "0", "The address of the metrics endpoint, or 0 for none.")
	probeAddress := flag.String("health-probe-bind-address", ":8081", "The address of the probe endpoint.")
	leaderElect := flag.Bool("leader-elect", false, "Enable leader election.")
	certPath := flag.String("webhook-cert-path", "", "The directory that contains the webhook certificate.")
	logOptions := zap.Options{Development: true}
	logOptions.BindFlags(flag.CommandLine)
	flag.Parse()
	ctrl.SetLogger(zap.New(zap.UseFlagOptions(&logOptions)))

	folder := cloud.Cloud{Dir: os.Getenv("FOLDER_CLOUD_DIR")}
	if folder.Dir == "" {
		return errors.New("FOLDER_CLOUD_DIR is not set")
	}

	scheme := runtime.NewScheme()
	if err := errors.Join(clientgoscheme.AddToScheme(scheme), clusterv1.AddToScheme(scheme), infrav1.AddToScheme(scheme)); err != nil {
		return err
	}
	manager, err := ctrl.NewManager(ctrl.GetConfigOrDie(), ctrl.Options{
		Scheme:                 scheme,
		Metrics:                metricsserver.Options{BindAddress: *metricsAddress},
		WebhookServer:          webhook.NewServer(webhook.Options{CertDir: *certPath}),
		HealthProbeBindAddress: *probeAddress,
		LeaderElection:         *leaderElect,
		LeaderElectionID:       "folder.infrastructure.cluster.x-k8s.io",
		Client:                 client.Options{Cache: &client.CacheOptions{DisableFor: []client.Object{&corev1.Secret{}}}},
	})
	if err != nil {
		return err
	}

	ctx := ctrl.SetupSignalHandler()
	if err := errors.Join(
		(&controller.ClusterReconciler{Client: manager.GetClient(), Cloud: folder}).SetupWithManager(ctx, manager),
		(&controller.MachineReconciler{Client: manager.GetClient(), Cloud: folder}).SetupWithManager(manager),
		folderwebhook.Setup(manager),
		manager.AddHealthzCheck("healthz", healthz.Ping),
		manager.AddReadyzCheck("readyz", healthz.Ping),
	); err != nil {
		return err
	}
	return manager.Start(ctx)
}
