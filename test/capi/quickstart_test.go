// Package capi is an e2e suite as a provider would write it, on Cluster API's real framework. test/e2e runs it under
// `tilt-prepare exec`. It is a module of its own, which also pins clusterctl, so that the product's go.mod does not grow.
package capi

import (
	"context"
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/cluster-api/test/e2e"
	"sigs.k8s.io/cluster-api/test/framework"
	"sigs.k8s.io/cluster-api/test/framework/clusterctl"
	ctrl "sigs.k8s.io/controller-runtime"
)

var (
	artifacts = flag.String("e2e.artifacts-folder", "", "where the framework leaves its files")
	patience  = flag.String("e2e.patience", "", "how long to wait for the Cluster, in place of the configuration's time")
)

func TestQuickStart(t *testing.T) {
	ctrl.SetLogger(ginkgo.GinkgoLogr)
	gomega.RegisterFailHandler(ginkgo.Fail)
	ginkgo.RunSpecs(t, "quick start")
}

var input e2e.QuickStartSpecInput

var _ = ginkgo.BeforeSuite(func() {
	ctx := context.Background()
	config := clusterctl.LoadE2EConfig(ctx, clusterctl.LoadE2EConfigInput{ConfigPath: os.Getenv("TILT_PREPARE_E2E_CONFIG")})
	if *patience != "" {
		config.Intervals["quick-start/wait-control-plane"] = []string{*patience, "1s"}
		config.Intervals["quick-start/wait-cluster"] = []string{*patience, "1s"}
	}

	scheme := runtime.NewScheme()
	framework.TryAddDefaultSchemes(scheme)
	input = e2e.QuickStartSpecInput{
		E2EConfig: config, ArtifactFolder: *artifacts, Flavor: new("in-memory"), InfrastructureProvider: new("docker"),
		BootstrapClusterProxy: framework.NewClusterProxy("management", "", scheme),
		ClusterctlConfigPath: clusterctl.CreateRepository(ctx, clusterctl.CreateRepositoryInput{
			E2EConfig: config, RepositoryFolder: filepath.Join(*artifacts, "repository"),
		}),
	}

	clusterctl.InitManagementClusterAndWatchControllerLogs(ctx, clusterctl.InitManagementClusterAndWatchControllerLogsInput{
		ClusterProxy: input.BootstrapClusterProxy, ClusterctlConfigPath: input.ClusterctlConfigPath,
		InfrastructureProviders: config.InfrastructureProviders(), LogFolder: filepath.Join(*artifacts, "management"),
	}, config.GetIntervals("management", "wait-controllers")...)
})

var _ = ginkgo.Describe("The quick start", func() {
	ctx := context.Background()
	var namespace string
	e2e.QuickStartSpec(ctx, func() e2e.QuickStartSpecInput {
		input.PostNamespaceCreated = func(_ framework.ClusterProxy, name string) { namespace = name }
		return input
	})

	// The spec's own cleanup would first try for six minutes to read a workload cluster that has never started.
	ginkgo.JustAfterEach(func() {
		if ginkgo.CurrentSpecReport().Failed() {
			framework.DeleteAllClustersAndWait(ctx, framework.DeleteAllClustersAndWaitInput{
				ClusterProxy: input.BootstrapClusterProxy, ClusterctlConfigPath: input.ClusterctlConfigPath, Namespace: namespace,
			}, input.E2EConfig.GetIntervals("quick-start", "wait-delete-cluster")...)
		}
	})
})
