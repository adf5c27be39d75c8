package kind

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"sigs.k8s.io/kind/pkg/cluster/nodeutils"

	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
)

const registryImage = "docker.io/library/registry:2"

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
	nodes, err := c.kind.ListInternalNodes(c.name())
	if err != nil {
		return err
	}
	for _, node := range nodes {
		hosts := fmt.Sprintf("[host.\"http://%s:5000\"]\n", c.registryName())
		if err := nodeutils.WriteFile(node, fmt.Sprintf("%s/localhost:%d/hosts.toml", registryDir, port), hosts); err != nil {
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
