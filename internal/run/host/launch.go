package host

import (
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
	"github.com/tilt-prepare/tilt-prepare/internal/model/workdir"
	"github.com/tilt-prepare/tilt-prepare/internal/model/workload"
	"github.com/tilt-prepare/tilt-prepare/internal/run/gobuild"
	"github.com/tilt-prepare/tilt-prepare/internal/run/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/supervisor"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/redact"
)

// defaultCertDir is where controller-runtime looks for its certificate, below the temporary folder.
const defaultCertDir = "/tmp/k8s-webhook-server/serving-certs"

// pod gathers from the cluster what the kubelet would give the controller.
type pod struct {
	*Endpoint
	client  *kube.Client
	secrets *redact.Secrets
	// root stands for the container's file system.
	root string
	// mounts are the paths in the container that exist below root.
	mounts []string
}

// Launch writes the controller's files and returns how to start it. Secrets that it reads are added to secrets.
func (e *Endpoint) Launch(ctx context.Context, client *kube.Client, objects []*manifest.Object, secrets *redact.Secrets) (supervisor.Config, error) {
	dir, name := workdir.Dir(e.plan.Dir), e.provider.Name
	p := &pod{Endpoint: e, client: client, secrets: secrets, root: dir.State(name, "root")}
	config := supervisor.Config{Binary: dir.Binary(name, true), Dir: p.root, Log: client.Log}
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
	config.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "KUBERNETES_SERVICE_") })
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
	if e.provider.Controller.WebhookPort != 0 {
		config.ReadyURLs = append(config.ReadyURLs, "tls://"+loopback(e.Webhook))
	}
	if debug := e.provider.Debug; debug.Port != 0 {
		config.Delve = &supervisor.Delve{Path: gobuild.HostDelve(dir, name), Port: debug.Port, Continue: debug.Continue}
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
		if strings.HasPrefix(path+"/", strings.TrimSuffix(mount, "/")+"/") {
			return prefix + filepath.Join(p.root, path)
		}
	}
	return text
}

// withHostFlags sets the ports and the certificate folder by the flags that the binary shows.
func (p *pod) withHostFlags(args []string) ([]string, error) {
	set := func(names []string, value string) bool {
		// A binary may take an old and a new name, and the manifests say which one counts.
		name := p.flags.first(slices.DeleteFunc(slices.Clone(names), func(name string) bool { return workload.FlagValue(args, name) == "" }))
		if name == "" {
			name = p.flags.first(names)
		}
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
	debug := p.provider.Debug
	if debug.MetricsPort == 0 {
		set(workload.MetricsFlags, loopback(p.Metrics))
	} else if !set(workload.MetricsFlags, loopback(debug.MetricsPort)) {
		return nil, errors.Errorf("debug.%s.metrics_port is set, but the binary has no flag such as --%s; add one, or remove the port", p.provider.Name, workload.MetricsFlags[0])
	}
	if debug.ProfilerPort != 0 && !set(profilerFlags, loopback(debug.ProfilerPort)) {
		return nil, errors.Errorf("debug.%s.profiler_port is set, but the binary has no flag such as --%s; add one, or remove the port", p.provider.Name, profilerFlags[0])
	}
	// Some controllers elect a leader unless told not to, and only a pod knows in which namespace.
	if name := p.flags.first(workload.LeaderElectionFlags); name != "" && workload.FlagValue(args, name) != "false" {
		args = workload.SetFlag(args, name, "false")
	}
	return args, nil
}
