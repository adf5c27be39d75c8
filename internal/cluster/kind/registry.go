package kind

import (
	"context"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/pkg/errors"
	"sigs.k8s.io/kind/pkg/cluster/nodes"
	"sigs.k8s.io/kind/pkg/cluster/nodeutils"
	kindexec "sigs.k8s.io/kind/pkg/exec"

	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
)

const (
	registryImage = "docker.io/library/registry:2"
	// registryDir has a folder for each registry that a node knows, and containerdConfig says whether it looks there.
	registryDir      = "/etc/containerd/certs.d"
	containerdConfig = "/etc/containerd/config.toml"
)

func (c *Cluster) registryName() string { return c.name() + "-registry" }

// registryState tells whether the registry runs, and its port on this machine. That is "" if there is no registry.
func (c *Cluster) registryState(ctx context.Context) (running bool, port string) {
	const format = `{{.State.Running}} {{range index .HostConfig.PortBindings "5000/tcp"}}{{.HostPort}}{{end}}`
	output, _ := c.engine.Run(ctx, "container", "inspect", "--format", format, c.registryName()) // An engine that fails tells nothing.
	state, port, _ := strings.Cut(output, " ")
	return state == "true", port
}

func (c *Cluster) checkRegistryPort(ctx context.Context) error {
	return c.checkPort(ctx, "tcp", "127.0.0.1", c.settings.Kind.RegistryPort, "kind", "registry_port")
}

// removeRegistry removes the registry and its images, if there is one.
func (c *Cluster) removeRegistry(ctx context.Context) error {
	_, port := c.registryState(ctx)
	if port == "" {
		return nil
	}
	fmt.Fprintf(c.log, "Removing the registry %s on port %s.\n", c.registryName(), port)
	_, err := c.engine.Run(ctx, "rm", "--force", "--volumes", c.registryName())
	return err
}

// startRegistry makes the registry run on the port of the settings. A container's port cannot change, so one on
// another port is replaced.
func (c *Cluster) startRegistry(ctx context.Context) (err error) {
	wanted := strconv.Itoa(c.settings.Kind.RegistryPort)
	if running, port := c.registryState(ctx); port == wanted {
		if !running {
			_, err = c.engine.Run(ctx, "start", c.registryName())
		}
		return err
	}
	if err := c.checkRegistryPort(ctx); err != nil {
		return err
	}
	if err := c.removeRegistry(ctx); err != nil {
		return err
	}
	_, err = c.engine.Run(ctx, "run", "--detach", "--restart=always", "--network=kind", "--name="+c.registryName(),
		"--publish=127.0.0.1:"+wanted+":5000", registryImage)
	return err
}

// ensureRegistry starts the registry, teaches the nodes its address, and announces it.
func (c *Cluster) ensureRegistry(ctx context.Context) error {
	if err := c.startRegistry(ctx); err != nil {
		return err
	}
	port := c.settings.Kind.RegistryPort
	all, err := c.kind.ListInternalNodes(c.name())
	if err != nil {
		return err
	}
	for _, node := range all {
		if err := c.teachRegistry(node); err != nil {
			return withOutput(err)
		}
	}
	client, err := kube.Connect(c.kubeContext(), nil, c.log)
	if err != nil {
		return err
	}
	ctx, cancel := kube.WithApplyTimeout(ctx, c.settings.ApplyTimeout)
	defer cancel()
	announcement := manifest.RegistryAnnouncement.Empty()
	announcement.Set(fmt.Sprintf("host: \"localhost:%d\"\n", port), "data", "localRegistryHosting.v1")
	_, err = client.Apply(ctx, announcement)
	return err
}

// hasOldFormat matches the configuration of a containerd that may be older than 2.0, which looks in registryDir only if told to.
var hasOldFormat = regexp.MustCompile(`(?m)^version *= *2\b`)

// teachRegistry gives a node the registry's address. The node may have been created without a registry.
func (c *Cluster) teachRegistry(node nodes.Node) error {
	hosts := fmt.Sprintf("[host.\"http://%s:5000\"]\n", c.registryName())
	if err := nodeutils.WriteFile(node, fmt.Sprintf("%s/localhost:%d/hosts.toml", registryDir, c.settings.Kind.RegistryPort), hosts); err != nil {
		return err
	}

	read, err := kindexec.Output(node.Command("cat", containerdConfig))
	config := string(read)
	switch {
	case err != nil:
		return err
	case strings.Contains(config, "config_path"):
		return nil
	case strings.Contains(config, ".registry.mirrors"):
		const format = "containerd in %s has registry.mirrors, and so cannot be told of the local registry; " +
			"remove those from kind's containerdConfigPatches and create the cluster again, or remove kind.registry_port"
		return errors.Errorf(format, node)
	case !hasOldFormat.MatchString(config):
		return nil
	}

	// A table may be declared only once. The node's containers outlive the restart.
	const table, setting = `[plugins."io.containerd.grpc.v1.cri".registry]`, "\n  config_path = \"" + registryDir + "\""
	if !strings.Contains(config, table) {
		config += "\n" + table + "\n"
	}
	fmt.Fprintf(c.log, "Restarting containerd in %s, so that it finds the registry.\n", node)
	if err := nodeutils.WriteFile(node, containerdConfig, strings.Replace(config, table, table+setting, 1)); err != nil {
		return err
	}
	return node.Command("systemctl", "restart", "containerd").Run()
}
