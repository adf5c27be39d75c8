package host

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/model/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/model/workload"
	"github.com/tilt-prepare/tilt-prepare/internal/run/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/supervisor"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
)

// defaultCertDir is where controller-runtime looks for its certificate, below the temporary folder.
const defaultCertDir = "/tmp/k8s-webhook-server/serving-certs"

// pod gathers from the cluster what the kubelet would give the controller.
type pod struct {
	*endpoint
	client *kube.Client
	// root stands for the container's file system.
	root string
	// mounts are the paths in the container that exist below root.
	mounts []string
}

// start writes the controller's files, and starts it.
func (e *endpoint) start(ctx context.Context, client *kube.Client, objects []*manifest.Object) (*supervisor.Process, error) {
	config, err := e.processConfig(ctx, client, objects)
	if err != nil {
		return nil, err
	}
	shown := e.Secrets.HideArgs(config.Args)
	if err := files.WriteJSON(e.dir().HostArguments(e.Provider.Name), shown, files.Private); err != nil {
		return nil, err
	}
	return supervisor.Start(config)
}

func (e *endpoint) processConfig(ctx context.Context, client *kube.Client, objects []*manifest.Object) (supervisor.Config, error) {
	dir, name := e.dir(), e.Provider.Name
	p := &pod{endpoint: e, client: client, root: dir.State(name, "root")}
	config := supervisor.Config{Binary: dir.HostBinary(name), Dir: p.root, Log: e.Log}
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
	config.Env = append(config.Env, "TMPDIR="+filepath.Join(p.root, "tmp"))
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
	if probe, err := url.Parse(e.controller.ReadyURL()); err == nil && probe.Host != "" {
		probe.Host = loopback(e.Health)
		config.ReadyURLs = append(config.ReadyURLs, probe.String())
	}
	if e.Provider.Controller.WebhookPort != 0 {
		config.ReadyURLs = append(config.ReadyURLs, "tls://"+loopback(e.Webhook))
	}
	if debug := e.Provider.Debug; debug.Port != 0 {
		config.Delve = &supervisor.Delve{Path: e.delvePath(), Port: debug.Port, Continue: debug.Continue}
	}
	return config, nil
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
			return prefix + filepath.Join(p.root, path)
		}
	}
	return text
}

// withHostFlags sets the ports and the certificate folder by the flags that the binary shows.
func (p *pod) withHostFlags(args []string) ([]string, error) {
	set := func(names []string, value string) bool {
		// A binary may take an old and a new name, and the manifests say which one counts.
		isUnused := func(name string) bool { return workload.FlagValue(args, name) == "" }
		name := cmp.Or(p.flags.First(slices.DeleteFunc(slices.Clone(names), isUnused)), p.flags.First(names))
		if name != "" {
			args = workload.SetFlag(args, name, value)
		}
		return name != ""
	}
	// A port of 0 turns the webhook server off.
	if workload.FlagValue(args, webhookPortFlags...) != "0" {
		set(webhookPortFlags, strconv.Itoa(p.Webhook))
	}
	set(certDirFlags, filepath.Join(p.root, defaultCertDir))
	set(healthFlags, loopback(p.Health))
	debug := p.Provider.Debug
	if debug.MetricsPort == 0 {
		set(workload.MetricsFlags, loopback(p.Metrics))
	} else if !set(workload.MetricsFlags, loopback(debug.MetricsPort)) {
		return nil, p.noFlagFor("metrics_port", workload.MetricsFlags)
	}
	if debug.ProfilerPort != 0 && !set(supervisor.ProfilerFlags, loopback(debug.ProfilerPort)) {
		return nil, p.noFlagFor("profiler_port", supervisor.ProfilerFlags)
	}
	// Some controllers elect a leader unless told not to, and only a pod knows in which namespace.
	if name := p.flags.First(workload.LeaderElectionFlags); name != "" && workload.FlagValue(args, name) != "false" {
		args = workload.SetFlag(args, name, "false")
	}
	return args, nil
}

func (p *pod) noFlagFor(key string, names []string) error {
	return errors.Errorf("debug.%s.%s is set, but the binary has no flag such as --%s; add one, or remove the port",
		p.Provider.Name, key, names[0])
}
