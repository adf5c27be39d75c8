// Package podenv gives a controller on the host what the kubelet would give its pod: variables, copies of its volumes,
// and the token of its service account.
package podenv

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/model/workload"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/redact"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// Pod stands for the pod that a controller on the host does not have.
type Pod struct {
	Client     *kube.Client
	Controller *plan.Controller
	Container  workload.Container
	// Root stands for the container's file system. Dir holds the files that are not in there.
	Root, Dir string
	// Address is the name or address at which the cluster reaches this machine, which stands for the pod and its node.
	Address string
	// Certificate holds the files that cert-manager would put into each of CertificateSecrets.
	Certificate        Volume
	CertificateSecrets []string
	// Secrets are masked in the log. Those that the controller is given are added.
	Secrets *redact.Secrets

	// mounts are the paths in the container that exist below Root.
	mounts []string
}

// Prepare writes the controller's files, and returns its arguments and its whole environment.
func (p *Pod) Prepare(ctx context.Context) (args, env []string, err error) {
	if err := p.writeVolumes(ctx); err != nil {
		return nil, nil, err
	}
	kubeconfig, err := p.writeKubeconfig(ctx)
	if err != nil {
		return nil, nil, err
	}
	variables, err := p.environment(ctx)
	if err != nil {
		return nil, nil, err
	}
	p.Secrets.Publish(ctx)

	// If Tilt itself runs in a pod, these would send the controller to that pod's cluster.
	env = slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "KUBERNETES_SERVICE_") })
	env = append(env, "TMPDIR="+filepath.Join(p.Root, "tmp"))
	for key, value := range variables {
		env = append(env, key+"="+p.onHost(value))
	}
	env = append(env, "KUBECONFIG="+kubeconfig)

	for _, arg := range p.Container.Args {
		args = append(args, p.onHost(expand(arg, variables)))
	}
	return args, env, nil
}

// onHost turns a path in a mounted volume, alone or as a flag's value, into the path of its copy.
func (p *Pod) onHost(text string) string {
	prefix, path := "", text
	if flag, value, found := strings.Cut(text, "="); found && strings.HasPrefix(flag, "-") {
		prefix, path = flag+"=", value
	}
	for _, mount := range p.mounts {
		if files.IsWithin(path, mount) {
			return prefix + filepath.Join(p.Root, path)
		}
	}
	return text
}
