package host

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/model/credentials"
	"github.com/tilt-prepare/tilt-prepare/internal/model/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/model/workload"
	"github.com/tilt-prepare/tilt-prepare/internal/supervisor"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
)

// defaultCertDir is where controller-runtime looks for its certificate, below the temporary folder.
const defaultCertDir = "/tmp/k8s-webhook-server/serving-certs"

// pod gathers from the cluster what the kubelet would give the controller.
type pod struct {
	*endpoint
	client *kube.Client
	// mounts are the paths in the container that exist below root.
	mounts []string
}

// processConfig writes the controller's files, and returns how to start it.
func (p *pod) processConfig(ctx context.Context, objects []*manifest.Object) (supervisor.Config, error) {
	e, client := p.endpoint, p.client
	config := supervisor.Config{Binary: e.dir().HostBinary(e.Provider.Name), Dir: e.root()}
	credentials.AddObjects(e.Secrets, objects)
	if err := p.writeVolumes(ctx, workload.CertificateSecrets(objects)); err != nil {
		return config, err
	}
	kubeconfig, err := e.writeKubeconfig(ctx, client)
	if err != nil {
		return config, err
	}
	variables, err := p.environment(ctx)
	if err != nil {
		return config, err
	}
	meansInCluster := func(entry string) bool { return strings.HasPrefix(entry, "KUBERNETES_SERVICE_") }
	config.Env = slices.DeleteFunc(os.Environ(), meansInCluster)
	config.Env = append(config.Env, "TMPDIR="+filepath.Join(p.root(), "tmp"))
	for key, value := range variables {
		config.Env = append(config.Env, key+"="+p.onHost(value))
	}
	config.Env = append(config.Env, "KUBECONFIG="+kubeconfig)
	for _, arg := range e.controller.Args {
		config.Args = append(config.Args, p.onHost(expand(arg, variables)))
	}
	if config.Args, err = p.withHostFlags(config.Args); err != nil {
		return config, err
	}
	if debug := e.Provider.Debug; debug.Port != 0 {
		config.Delve = &supervisor.Delve{Path: e.delvePath(), Port: debug.Port, Continue: debug.Continue}
	}
	shown := e.Secrets.HideArgs(config.Args)
	return config, files.WriteJSON(e.dir().HostArguments(e.Provider.Name), shown, files.Private)
}

func loopback(port int) string { return fmt.Sprintf("127.0.0.1:%d", port) }

// onHost turns a path in a mounted volume, alone or as a flag's value, into the path of its copy.
func (p *pod) onHost(text string) string {
	prefix, path := "", text
	if flag, value, found := strings.Cut(text, "="); found && strings.HasPrefix(flag, "-") {
		prefix, path = flag+"=", value
	}
	for _, mount := range p.mounts {
		if files.IsWithin(path, mount) {
			return prefix + filepath.Join(p.root(), path)
		}
	}
	return text
}
