package host

import (
	"context"
	"hash/crc32"
	"slices"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/model/workdir"
	"github.com/tilt-prepare/tilt-prepare/internal/model/workload"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/ports"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// The ports that are handed out. They are below those that systems give to outgoing connections, and below
// Kubernetes' node ports.
const firstPort, portCount = 20000, 9000

// listeners are a controller's address and ports. They are kept between runs, since the cluster's webhooks name them.
type listeners struct {
	// Address was worked out for the cluster that AddressFor stands for.
	Address    string `json:"address"`
	AddressFor string `json:"address_for"`
	Webhook    int    `json:"webhook,omitempty"`
	Health     int    `json:"health,omitempty"`
	Metrics    int    `json:"metrics,omitempty"`
	// Fixed are those of the ports that the binary has no flag for.
	Fixed []int `json:"fixed,omitempty"`
}

func (l listeners) ports() []int { return []int{l.Webhook, l.Health, l.Metrics} }

func portsFile(dir workdir.Dir, name string) string { return dir.State(name, "ports.json") }

func debugPorts(debug plan.Debug) []int {
	return []int{debug.Port, debug.MetricsPort, debug.ProfilerPort}
}

// portsOfOthers maps the ports of the other providers, and all debug settings, to whose they are.
func (e *endpoint) portsOfOthers() map[int]string {
	used := map[int]string{}
	for _, other := range e.Plan.Providers {
		var theirs listeners
		if other.Name != e.Provider.Name && other.OnHost() {
			files.ReadJSON(portsFile(e.dir(), other.Name), &theirs)
		}
		for _, port := range append(theirs.ports(), debugPorts(other.Debug)...) {
			used[port] = other.Name
		}
	}
	return used
}

// choosePorts keeps each port that is still usable, and picks a free one for the others.
func (e *endpoint) choosePorts(ctx context.Context, starting bool) error {
	name, used, wasFixed := e.Provider.Name, e.portsOfOthers(), e.Fixed
	e.Fixed = nil
	for _, use := range []struct {
		port    *int
		flags   []string
		inPod   int
		purpose string
	}{
		{&e.Webhook, webhookPortFlags, e.Provider.Controller.WebhookPort, "webhooks"},
		{&e.Health, healthFlags, e.controller.ReadyPort(), "health checks"},
		{&e.Metrics, workload.MetricsFlags, 0, "metrics"},
	} {
		if e.flags.First(use.flags) == "" {
			if *use.port = use.inPod; use.inPod == 0 {
				continue
			}
			if owner, taken := used[use.inPod]; taken {
				return errors.Errorf("%s and %s both need port %d, and %[2]s has no flag to move its %[4]s; "+
					"give its binary a --%s flag, or set `run: pod` for one of them",
					owner, name, use.inPod, use.purpose, use.flags[0])
			}
			e.Fixed = append(e.Fixed, use.inPod)
			continue
		}
		port := *use.port
		if port != 0 && used[port] == "" && !slices.Contains(wasFixed, port) && (!starting || !ports.Taken("tcp", "", port)) {
			continue
		}
		if *use.port = e.freePort(used); *use.port == 0 {
			return errors.Errorf("no port from %d to %d is free", firstPort, firstPort+portCount)
		}
	}
	for _, port := range append(debugPorts(e.Provider.Debug), e.Fixed...) {
		if starting && port != 0 && ports.Taken("tcp", "", port) {
			return errors.Errorf("%s needs port %d, which is taken by %s; stop that, or change the port",
				name, port, ports.FindHolder(ctx, "", port))
		}
	}
	return nil
}

// freePort returns a port that nothing uses, or 0. The search starts at a place that depends on the folder and the
// provider, so that two projects seldom try the same.
func (e *endpoint) freePort(used map[int]string) int {
	start := int(crc32.ChecksumIEEE([]byte(e.Plan.Dir + e.Provider.Name)))
	for i := range portCount {
		port := firstPort + (start+1+i)%portCount
		if used[port] == "" && !slices.Contains(e.ports(), port) && !ports.Taken("tcp", "", port) {
			return port
		}
	}
	return 0
}
