package kind

import (
	"context"
	"fmt"

	"sigs.k8s.io/kind/pkg/cluster/nodeutils"

	"github.com/tilt-prepare/tilt-prepare/internal/model/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/run/kube"
)

const registryImage = "registry:2"

// RegistryAnnouncement is where a cluster tells Tilt of its local registry (KEP-1755).
var RegistryAnnouncement = manifest.CoreRef("ConfigMap", "kube-public", "local-registry-hosting")

func (c *Cluster) registryName() string { return c.name() + "-registry" }

// registryState is "true" for a running registry, "false" for a stopped one, and "" for none.
func (c *Cluster) registryState(ctx context.Context) string {
	state, _ := c.engine.Run(ctx, "container", "inspect", "--format", "{{.State.Running}}", c.registryName())
	return state
}

// ensureRegistry starts the registry, teaches the nodes its address, and announces it.
func (c *Cluster) ensureRegistry(ctx context.Context) error {
	port := c.settings.Kind.RegistryPort
	var err error
	switch c.registryState(ctx) {
	case "":
		_, err = c.engine.Run(ctx, "run", "--detach", "--restart=always", "--network=kind", "--name="+c.registryName(),
			fmt.Sprintf("--publish=127.0.0.1:%d:5000", port), registryImage)
	case "false":
		_, err = c.engine.Run(ctx, "start", c.registryName())
	}
	if err != nil {
		return err
	}
	nodes, err := c.kind.ListInternalNodes(c.name())
	if err != nil {
		return err
	}
	for _, node := range nodes {
		hosts := fmt.Sprintf("[host.\"http://%s:5000\"]\n", c.registryName())
		if err := nodeutils.WriteFile(node, fmt.Sprintf("%s/localhost:%d/hosts.toml", registryDir, port), hosts); err != nil {
			return err
		}
	}
	client, err := kube.Connect(c.kubeContext(), nil, c.log)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	announcement := RegistryAnnouncement.Empty()
	announcement.Set(fmt.Sprintf("host: \"localhost:%d\"\n", port), "data", "localRegistryHosting.v1")
	_, err = client.Apply(ctx, announcement)
	return err
}
