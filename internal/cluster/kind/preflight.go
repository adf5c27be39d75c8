package kind

import (
	"cmp"
	"context"
	stderrors "errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/pkg/errors"
	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/command"
	"github.com/tilt-prepare/tilt-prepare/settings"
)

// checkBeforeCreating names all that is known to be in the way of a new cluster.
func (c *Cluster) checkBeforeCreating(ctx context.Context, config *v1alpha4.Cluster) error {
	return stderrors.Join(c.checkPorts(ctx, config), c.checkSocket(config), c.checkNoOtherCluster(ctx))
}

// checkNoOtherCluster fails if another engine has, or may have, a cluster of this name. A new one would take its context.
func (c *Cluster) checkNoOtherCluster(ctx context.Context) error {
	const fix = "set build_engine to the engine that has it, use it as it is with `--kube-context %s`, or set kind_cluster_name"
	if c.askReady(ctx) == nil {
		return &finding.Finding{
			Message: fmt.Sprintf("the context %s answers, though %s has no cluster %s", c.kubeContext(), c.engine, c.name()),
			Cure:    fmt.Sprintf(fix, c.kubeContext()),
		}
	}
	if named := os.Getenv(command.KindProviderVariable); named != "" && named != string(c.engine) && c.settings.BuildEngine == "" {
		return &finding.Finding{
			Message: fmt.Sprintf("%s is %s, and only docker and podman can run the cluster", command.KindProviderVariable, named),
			Cure:    "set build_engine to one of those",
		}
	}
	return nil
}

// checkPorts names every taken port at once. kind would fail on the first, after minutes, without saying what holds it.
func (c *Cluster) checkPorts(ctx context.Context, config *v1alpha4.Cluster) error {
	var taken []error
	for _, node := range config.Nodes {
		for _, mapping := range node.ExtraPortMappings {
			network, port := strings.ToLower(cmp.Or(string(mapping.Protocol), "tcp")), int(mapping.HostPort)
			keys := []string{"kind", "config"}
			isIt := func(own settings.PortMapping) bool { return own.HostPort == port }
			if i := slices.IndexFunc(c.settings.Kind.ExtraPortMappings, isIt); i >= 0 {
				keys = []string{"kind", "extra_port_mappings", strconv.Itoa(i)}
			}
			taken = append(taken, c.checkPort(ctx, network, mapping.ListenAddress, port, keys...))
		}
	}
	return stderrors.Join(append(taken, c.checkRegistryPort(ctx))...)
}

// checkPort fails if anything but the cluster's own registry holds the port that the settings give at keys.
func (c *Cluster) checkPort(ctx context.Context, network, address string, port int, keys ...string) error {
	if port <= 0 || network == "sctp" || !loop.IsPortTaken(network, address, port) {
		return nil
	}
	holder := loop.FindPortHolder(ctx, c.engine, port)
	if holder.Container == c.registryName() {
		return nil
	}
	message := fmt.Sprintf("port %d is taken by %s", port, holder)
	return finding.New(c.settings.Position(keys...), message, "stop that, or choose another port")
}

// checkSocket makes sure that podman's socket is there, if it is to be mounted. podman has one only on request, and
// would refuse the mount after the node's image has been pulled.
func (c *Cluster) checkSocket(config *v1alpha4.Cluster) error {
	isMounted := slices.Contains(config.Nodes[0].ExtraMounts, socketMount(c.engine))
	if c.engine != "podman" || runtime.GOOS != "linux" || !isMounted {
		return nil
	}
	path := socket(c.engine)
	if _, err := os.Stat(path); !errors.Is(err, os.ErrNotExist) {
		return nil
	}
	enable := "systemctl --user enable --now podman.socket"
	if os.Geteuid() == 0 {
		enable = "systemctl enable --now podman.socket"
	}
	return finding.New(c.settings.Position("kind", "docker_socket"),
		"podman's socket "+path+", which the docker provider needs in the node, is not there",
		"run `"+enable+"`, or set kind.docker_socket to false")
}
