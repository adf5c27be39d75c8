package podenv

import (
	"context"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest/workload"
	"github.com/tilt-prepare/tilt-prepare/internal/supervisor"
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
	Log     io.Writer

	// copies holds the files of each mount path, and token is the service account's.
	copies map[string]Volume
	token  string
}

// Prepare reads what the controller needs from the cluster, and returns its arguments and its whole environment. help
// is its binary's. It changes no file that an earlier process may still use.
func (p *Pod) Prepare(ctx context.Context, help supervisor.Help) (args, env []string, err error) {
	if err := p.readVolumes(ctx); err != nil {
		return nil, nil, err
	}
	if err := p.requestToken(ctx); err != nil {
		return nil, nil, err
	}
	variables, err := p.environment(ctx)
	if err != nil {
		return nil, nil, err
	}
	p.Secrets.Publish(ctx)

	env, err = p.wholeEnvironment(variables)
	if err != nil {
		return nil, nil, err
	}

	for _, arg := range p.Container.Args {
		args = append(args, p.onHost(expand(arg, variables)))
	}
	return p.withDefaults(args, help), env, nil
}

// WriteFiles puts what Prepare has read in the place of the earlier process's files. That process must have ended.
func (p *Pod) WriteFiles() error {
	if err := p.writeVolumes(); err != nil {
		return err
	}
	return p.writeKubeconfig()
}

// withDefaults sets the flags that the arguments leave at a default which would be wrong on the host: a file in a
// volume, or a kubeconfig. The user's own kubeconfig would lead past the cluster that was checked.
func (p *Pod) withDefaults(args []string, help supervisor.Help) []string {
	for _, name := range help.Flags {
		if slices.ContainsFunc(args, func(arg string) bool { return workload.FlagName(arg) == name }) {
			continue
		}
		path := help.Paths[name]
		if name == "kubeconfig" || strings.HasSuffix(path, "/.kube/config") {
			args = workload.SetFlag(args, name, p.kubeconfigFile())
		} else if p.isInVolume(path) {
			args = workload.SetFlag(args, name, p.onHost(path))
		}
	}
	return args
}

// onHost turns a path in a mounted volume, alone or as a flag's value, into the path of its copy.
func (p *Pod) onHost(text string) string {
	prefix, path := "", text
	if flag, value, found := strings.Cut(text, "="); found && strings.HasPrefix(flag, "-") {
		prefix, path = flag+"=", value
	}
	for mount := range p.copies {
		if files.IsWithin(path, mount) {
			return prefix + filepath.Join(p.Root, path)
		}
	}
	return text
}
