// Package apiserver runs etcd, kube-apiserver and kube-controller-manager on loopback: a cluster with no nodes.
package apiserver

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/pkg/errors"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/tilt-prepare/tilt-prepare/internal/model/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/run/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/localca"
)

// Context is the name of the cluster's kube context. It is not that of a local cluster, so settings must allow it.
const Context = "tilt-prepare-loopback"

// Cluster is a running cluster.
type Cluster struct {
	Kubeconfig string
	Server     string
	Token      string

	dir       string
	processes []*exec.Cmd
}

// Need fails, and says how to get them, unless all the programs are on the PATH.
func Need(programs ...string) error {
	var missing []string
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			missing = append(missing, program)
		}
	}
	if len(missing) == 0 {
		return nil
	}
	return errors.Errorf("not on the PATH: %s. `make tools` installs them from conda-forge into .tools; it needs micromamba (https://mamba.readthedocs.io)", strings.Join(missing, ", "))
}

// FreePort returns a port that was free a moment ago.
func FreePort() int {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		panic(err)
	}
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port
}

// Start starts a cluster that keeps its files in dir. Stop must be called even after an error.
func Start(ctx context.Context, dir string) (*Cluster, error) {
	port := strconv.Itoa(FreePort())
	c := &Cluster{Kubeconfig: filepath.Join(dir, "kubeconfig"), Server: "https://127.0.0.1:" + port, Token: rand.Text(), dir: dir}
	if err := Need("etcd", "kube-apiserver", "kube-controller-manager"); err != nil {
		return c, err
	}
	if err := c.writeCredentials(ctx); err != nil {
		return c, err
	}
	etcd, peer := fmt.Sprintf("http://127.0.0.1:%d", FreePort()), fmt.Sprintf("http://127.0.0.1:%d", FreePort())
	if err := c.start("etcd", "--data-dir=etcd", "--listen-client-urls="+etcd, "--advertise-client-urls="+etcd,
		"--listen-peer-urls="+peer, "--initial-advertise-peer-urls="+peer, "--initial-cluster=default="+peer, "--max-request-bytes=4194304"); err != nil {
		return c, err
	}
	// The watch cache needs a newer etcd than conda-forge has.
	if err := c.start("kube-apiserver", "--etcd-servers="+etcd, "--watch-cache=false", "--bind-address=127.0.0.1", "--secure-port="+port,
		"--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none", "--service-cluster-ip-range=192.0.2.0/24", "--allow-privileged",
		"--tls-cert-file=tls.crt", "--tls-private-key-file=tls.key", "--token-auth-file=tokens.csv", "--authorization-mode=RBAC",
		"--service-account-issuer="+c.Server, "--service-account-key-file=tls.key", "--service-account-signing-key-file=tls.key"); err != nil {
		return c, err
	}
	client, err := kube.ConnectTo(c.Kubeconfig, Context, io.Discard)
	if err != nil {
		return c, err
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	err = client.Retry(ctx, func() error {
		_, err := client.Raw(ctx, "/readyz")
		return err
	})
	if err == nil {
		err = c.start("kube-controller-manager", "--kubeconfig="+c.Kubeconfig, "--secure-port=0", "--leader-elect=false",
			"--controllers=clusterrole-aggregation,serviceaccount,namespace,garbagecollector,deployment,replicaset")
	}
	if err == nil {
		err = client.Retry(ctx, func() error {
			if account, err := client.Metadata(ctx, manifest.CoreRef("ServiceAccount", "default", "default")); account != nil || err != nil {
				return err
			}
			return kube.Waiting("the controller manager has not started")
		})
	}
	log, _ := os.ReadFile(filepath.Join(dir, "kube-apiserver.log"))
	return c, errors.Wrapf(err, "%s\nstarting the cluster", log[max(0, len(log)-2000):])
}

func (c *Cluster) writeCredentials(ctx context.Context) error {
	ca, err := localca.Load(ctx, filepath.Join(c.dir, "ca.pem"), time.Now())
	if err != nil {
		return err
	}
	certificate, key, err := ca.Issue(time.Now(), "127.0.0.1")
	if err != nil {
		return err
	}
	for name, data := range map[string][]byte{"tls.crt": certificate, "tls.key": key, "tokens.csv": []byte(c.Token + ",admin,admin,system:masters\n")} {
		if err := files.Write(filepath.Join(c.dir, name), data, files.Private); err != nil {
			return err
		}
	}
	return clientcmd.WriteToFile(clientcmdapi.Config{
		CurrentContext: Context,
		Clusters:       map[string]*clientcmdapi.Cluster{Context: {Server: c.Server, CertificateAuthorityData: ca.PEM()}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{Context: {Token: c.Token}},
		Contexts:       map[string]*clientcmdapi.Context{Context: {Cluster: Context, AuthInfo: Context}},
	}, c.Kubeconfig)
}

func (c *Cluster) start(program string, args ...string) error {
	log, err := os.Create(filepath.Join(c.dir, program+".log"))
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = c.dir, log, log
	cmd.Env = append(os.Environ(), "ETCD_UNSUPPORTED_ARCH=arm64")
	// A Ctrl-C must leave the cluster up until Tilt has stopped.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		return err
	}
	c.processes = append(c.processes, cmd)
	return nil
}

// Stop ends the cluster's processes.
func (c *Cluster) Stop() {
	for _, cmd := range c.processes {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}
}
