package embedded

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/pkg/errors"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/progress"
)

func apiServerFlags(current state, version etcdVersion) []string {
	return []string{
		"--etcd-servers=" + etcdClientURL, fmt.Sprint("--watch-cache=", version.allowsWatchCache()),
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", fmt.Sprint("--secure-port=", current.Port),
		"--tls-cert-file=" + servingCertFile, "--tls-private-key-file=" + servingKeyFile,
		"--anonymous-auth=false", "--token-auth-file=" + tokensFile, "--authorization-mode=RBAC", "--allow-privileged",
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file=" + signingKeyFile, "--service-account-signing-key-file=" + signingKeyFile,
		// Nothing routes to a Service's address. With these, the API server never dials one.
		"--service-cluster-ip-range=192.0.2.0/24", "--endpoint-reconciler-type=none", "--enable-aggregator-routing",
		// The JSON format would add each refusal's message, which may quote a value.
		"--audit-policy-file=" + auditPolicyFile, "--audit-log-path=" + auditLogFile, "--audit-log-format=legacy",
		fmt.Sprint("--audit-log-maxsize=", files.LogMegabytes), fmt.Sprint("--audit-log-maxbackup=", files.LogBackups),
	}
}

func controllerManagerFlags() []string {
	return []string{
		"--kubeconfig=kubeconfig", "--secure-port=0", "--leader-elect=false",
		"--service-account-private-key-file=" + signingKeyFile,
		"--controllers=clusterrole-aggregation,garbagecollector,namespace,serviceaccount,serviceaccount-token," +
			"deployment,replicaset",
	}
}

// startMissing starts the first program that does not run, and then anew those that come after it, since they depend
// on it. So the end of the controller manager does not interrupt the API.
func (c *Cluster) startMissing(ctx context.Context) error {
	current, err := c.loadState()
	if err != nil {
		return err
	}
	programs, err := c.findPrograms(ctx, &current)
	if err != nil {
		return err
	}

	missing := programNames
	for len(missing) > 0 && c.process(missing[0]).running() {
		missing = missing[1:]
	}
	if err := c.stopPrograms(missing); err != nil {
		return err
	}

	// An API server that runs keeps its port and its credentials.
	if !slices.Contains(missing, apiServer) {
		fmt.Fprintf(c.Log, "Starting %s again.\n", controllerManager)
		return c.startPrograms(ctx, missing, programs, current)
	}
	if err := c.choosePort(ctx, &current); err != nil {
		return err
	}
	if err := c.writeFiles(ctx, current); err != nil {
		return err
	}
	fmt.Fprintf(c.Log, "Starting the embedded cluster on %s.\n", current.server())
	return errors.Wrap(c.startPrograms(ctx, missing, programs, current), "starting the embedded cluster")
}

// startPrograms starts the named programs, each once the one before is ready.
func (c *Cluster) startPrograms(ctx context.Context, names []string, programs map[string]string, current state) error {
	version := c.askEtcdVersion(ctx, programs[etcd])
	for _, name := range names {
		flags, isReady := append(controllerManagerFlags(), c.ControllerManagerFlags...), hasDefaultAccount
		switch name {
		case etcd:
			// Its socket tells that it has started, so one that a killed etcd has left must go. The API server would
			// wait a second or more before it tried etcd again.
			_ = os.Remove(c.etcdSocket())
			flags, isReady = etcdFlags(version), c.etcdListens
		case apiServer:
			flags, isReady = append(apiServerFlags(current, version), c.APIServerFlags...), apiServerIsReady
		}

		if err := c.process(name).start(programs[name], flags); err != nil {
			return err
		}
		if err := c.waitFor(ctx, isReady); err != nil {
			return err
		}
	}
	return nil
}

// waitFor waits until a check passes. It fails at once, with the log, if a program that was started has ended.
func (c *Cluster) waitFor(ctx context.Context, check func(context.Context, *kube.Client) error) error {
	client, err := kube.ConnectTo(c.Kubeconfig(), Context, io.Discard)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()

	var notReady error
	nextReport := time.Now().Add(10 * time.Second)
	err = wait.PollUntilContextCancel(ctx, 50*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		if err := c.firstCrash(); err != nil {
			return false, err
		}
		notReady = check(ctx, client)
		if notReady != nil && time.Now().After(nextReport) {
			progress.SayWait(c.Log, "Waiting for the embedded cluster: %v", notReady)
			nextReport = time.Now().Add(10 * time.Second)
		}
		return notReady == nil, nil
	})
	if wait.Interrupted(err) {
		return errors.Wrapf(notReady, "it is not ready; see the logs in %s", c.Dir)
	}
	return err
}

func (c *Cluster) etcdSocket() string { return c.path(strings.TrimPrefix(etcdClientURL, "unix://")) }

func (c *Cluster) etcdListens(context.Context, *kube.Client) error {
	_, err := os.Stat(c.etcdSocket())
	return errors.Wrap(err, "etcd does not listen yet")
}

func apiServerIsReady(ctx context.Context, client *kube.Client) error {
	_, err := client.Raw(ctx, "/readyz?timeout=5s")
	if apierrors.IsInternalError(err) {
		return errors.New("the API server is still starting") // Its answer lists some forty checks.
	}
	return errors.Wrap(err, "the API server is not ready")
}

// hasDefaultAccount passes once the controller manager has done its first work in a new cluster.
func hasDefaultAccount(ctx context.Context, client *kube.Client) error {
	_, err := client.Raw(ctx, "/api/v1/namespaces/default/serviceaccounts/default")
	return errors.Wrap(err, "the controller manager has not started")
}
