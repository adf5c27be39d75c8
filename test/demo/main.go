// Command demo runs `tilt up` on the examples, on the host, against a cluster on loopback. It needs no container engine.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/tilt-prepare/tilt-prepare/internal/model/workdir"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/test/internal/apiserver"
)

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	if err := apiserver.Need("tilt"); err != nil {
		return err
	}
	checkout, err := os.Getwd()
	if err != nil {
		return err
	}
	dir := workdir.Dir(checkout).Join("demo")
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	settings := filepath.Join(dir, "tilt-settings.yaml")
	if err := files.Write(settings, []byte(`provider_repos: [../../examples/ipam-example, ../../examples/other-greeter]
enable_providers: [ipam-example, other-greeter]
enable_core_provider: false
run: host
allowed_contexts: [`+apiserver.Context+`]
debug: {ipam-example: {port: 30001}}
`), files.Public); err != nil {
		return err
	}
	fmt.Println("Starting etcd, kube-apiserver and kube-controller-manager on loopback.")
	cluster, err := apiserver.Start(ctx, dir)
	defer cluster.Stop()
	if err != nil {
		return err
	}
	fmt.Printf(`
Once Tilt is green (the first build takes minutes), try in another terminal:

  export KUBECONFIG=%s PATH="%s/.tools/bin:$PATH"
  kubectl apply -f examples/ipam-example/pool.yaml && kubectl get addresspools --watch

Then edit examples/ipam-example/internal/network/network.go, or run: dlv connect 127.0.0.1:30001
Ctrl-C ends it all.

`, cluster.Kubeconfig, checkout)
	tilt := exec.CommandContext(ctx, "tilt", append([]string{"up"}, os.Args[1:]...)...)
	tilt.Env = append(os.Environ(), "KUBECONFIG="+cluster.Kubeconfig, "TILT_SETTINGS_FILE="+settings)
	tilt.Stdin, tilt.Stdout, tilt.Stderr = os.Stdin, os.Stdout, os.Stderr
	tilt.Cancel = func() error { return tilt.Process.Signal(syscall.SIGTERM) }
	if err := tilt.Run(); ctx.Err() == nil {
		return err
	}
	return nil
}
