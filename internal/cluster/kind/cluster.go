package kind

import (
	"cmp"
	"context"
	stderrors "errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pkg/errors"
	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"
	"sigs.k8s.io/kind/pkg/cluster"
	kindcmd "sigs.k8s.io/kind/pkg/cmd"

	"github.com/tilt-prepare/tilt-prepare/finding"
	management "github.com/tilt-prepare/tilt-prepare/internal/cluster"
	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/command"
	"github.com/tilt-prepare/tilt-prepare/settings"
)

const askTimeout = 15 * time.Second

// Cluster is the management cluster of some settings.
type Cluster struct {
	settings *settings.Settings
	engine   command.Engine
	kind     *cluster.Provider
	log      io.Writer
}

// New returns the cluster that the settings name, whether or not it exists.
func New(s *settings.Settings, log io.Writer) *Cluster {
	containers := command.ChooseEngine(s.BuildEngine)
	return &Cluster{settings: s, engine: containers, kind: NodeProvider(containers, kindcmd.NewLogger()), log: log}
}

func (c *Cluster) name() string        { return c.settings.KindClusterName }
func (c *Cluster) kubeContext() string { return Context(c.name()) }

// Context returns the kube context that kind gives a cluster.
func Context(name string) string { return "kind-" + name }

func (c *Cluster) exists() (bool, error) {
	names, err := c.kind.List()
	return slices.Contains(names, c.name()), errors.Wrapf(err, "%s does not answer; install or start it, or set build_engine", c.engine)
}

// Up creates what is missing of the cluster and its registry.
func (c *Cluster) Up(ctx context.Context) error {
	config, err := Config(c.settings, c.log)
	if err != nil {
		return err
	}
	exists, err := c.exists()
	if !exists {
		err = stderrors.Join(c.checkPorts(ctx, config), c.checkSocket(config), err)
		if err != nil {
			return err
		}
		err = c.kind.Create(c.name(), cluster.CreateWithV1Alpha4Config(config), cluster.CreateWithWaitForReady(5*time.Minute))
	} else {
		fmt.Fprintf(c.log, "The cluster %s exists. kind cannot change its ports or mounts: for that, run `cluster down` first.\n", c.name())
		if _, missing := kube.Guard("", c.kubeContext(), nil); missing != nil {
			err = c.kind.ExportKubeConfig(c.name(), "", false)
		}
	}
	if err != nil || c.settings.Kind.RegistryPort == 0 {
		return err
	}
	return c.ensureRegistry(ctx)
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

// Down deletes the cluster and its registry. Unless forced, it first makes sure that the cluster manages no Cluster.
func (c *Cluster) Down(ctx context.Context, force bool) error {
	exists, err := c.exists()
	if err == nil && !exists {
		fmt.Fprintf(c.log, "There is no cluster %s.\n", c.name())
		return c.removeRegistry(ctx)
	}
	if !force {
		connect := func() (*kube.Client, error) { return kube.Connect(c.kubeContext(), nil, c.log) }
		err = stderrors.Join(management.CheckNoClusters(ctx, c.name(), connect), err)
	}
	if err != nil {
		return err
	}
	if err := c.kind.Delete(c.name(), ""); err != nil {
		return err
	}
	return c.removeRegistry(ctx)
}
