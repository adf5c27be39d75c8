package endpoint

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/url"
	"runtime"
	"strings"

	"github.com/pkg/errors"
	"github.com/tilt-dev/clusterid"

	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/command"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// errRootlessDocker is for an engine whose gateway is in a namespace of its own, and that has no name for the host.
var errRootlessDocker = errors.New("Docker runs without root, so kind's gateway is not this machine; " +
	"set host_address to an address of this machine other than loopback (see `hostname -I`), or set `run: pod`")

// Address returns the name or address at which a cluster reaches this machine.
func Address(ctx context.Context, client *kube.Client, cluster plan.Cluster) (string, error) {
	if cluster.HostAddress != "" {
		return cluster.HostAddress, nil
	}
	switch client.Product {
	case clusterid.ProductKIND:
		address, err := fromKind(ctx, command.Engine(cluster.BuildEngine), runtime.GOOS)
		if err == nil || errors.Is(err, errRootlessDocker) {
			return address, err
		}
		fmt.Fprintf(client.Log, "Warning: kind's network is unknown, so webhooks may not reach this machine; set host_address if they do not: %v\n", err)
	case clusterid.ProductDockerDesktop, clusterid.ProductRancherDesktop, clusterid.ProductOrbstack, clusterid.ProductColima:
		return "host.docker.internal", nil
	case clusterid.ProductMinikube:
		return "host.minikube.internal", nil
	case clusterid.ProductK3D:
		return "host.k3d.internal", nil
	}
	server, err := url.Parse(client.Cluster.Server)
	if err != nil {
		return "", err
	}
	// Connecting a UDP socket sends nothing. It only picks this machine's address on the route to the server.
	route, err := (&net.Dialer{}).DialContext(ctx, "udp", net.JoinHostPort(server.Hostname(), cmp.Or(server.Port(), "443")))
	if err != nil {
		return "", errors.Wrap(err, "finding this machine's address; set host_address in the settings")
	}
	defer route.Close()
	address, _, err := net.SplitHostPort(route.LocalAddr().String())
	return address, err
}

// fromKind returns the gateway of kind's network, unless the engine runs in a virtual machine or without root:
// that gateway is then not this machine.
func fromKind(ctx context.Context, containers command.Engine, goos string) (string, error) {
	format := "{{range .IPAM.Config}}{{.Gateway}} {{end}}"
	if containers == "podman" {
		format = "{{range .Subnets}}{{.Gateway}} {{end}}"
		rootless, err := containers.Run(ctx, "info", "--format", "{{.Host.Security.Rootless}}")
		if err != nil || goos != "linux" || rootless == "true" {
			return "host.containers.internal", err
		}
	} else {
		system, err := containers.Run(ctx, "info", "--format", "{{.OperatingSystem}} {{.SecurityOptions}}")
		if err != nil || goos != "linux" || strings.Contains(system, "Docker Desktop") {
			return "host.docker.internal", err
		}
		if strings.Contains(system, "name=rootless") {
			return "", errRootlessDocker
		}
	}
	output, err := containers.Run(ctx, "network", "inspect", "kind", "--format", format)
	if err != nil {
		return "", err
	}
	for _, gateway := range strings.Fields(output) {
		if net.ParseIP(gateway).To4() != nil {
			return gateway, nil
		}
	}
	return "", errors.New("it has no IPv4 gateway")
}
