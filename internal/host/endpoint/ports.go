package endpoint

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest/workload"
	"github.com/tilt-prepare/tilt-prepare/internal/supervisor"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// The ports that are handed out. They are above those that Cluster API's in-memory backend takes without asking,
// from 20000 up, and below the usual debug ports and those that systems give to outgoing connections.
const firstPort, portCount = 25000, 5000

// purpose is what a controller listens for. It is also the word that a flag for that port has in its name.
type purpose string

const (
	webhooks purpose = "webhook"
	health   purpose = "health"
	metrics  purpose = "metrics"
)

var purposes = []purpose{webhooks, health, metrics}

// flags returns the names under which controllers take the port.
func (p purpose) flags() []string {
	return map[purpose][]string{webhooks: webhookPortFlags, health: healthFlags, metrics: workload.MetricsFlags}[p]
}

// listeners are a controller's address and ports. They are kept between runs, since the cluster's webhooks name them.
type listeners struct {
	// Address was worked out for the cluster that AddressFor stands for.
	Address    string `json:"address"`
	AddressFor string `json:"address_for"`
	// Assigned are the ports that were picked for it. Those in Compiled are in its binary, and the others go by flag.
	Assigned map[purpose]int `json:"assigned"`
	Compiled []purpose       `json:"compiled,omitempty"`
	// Learned is the port on which its webhooks were found, if that was not the expected one.
	Learned int `json:"learned,omitempty"`
	// InUse are the ports that it is taken to listen on.
	InUse map[purpose]int `json:"in_use"`
}

func portsFile(dir workdir.Dir, name string) string { return dir.State(name, "ports.json") }

func readListeners(dir workdir.Dir, name string) listeners {
	known := listeners{Assigned: map[purpose]int{}, InUse: map[purpose]int{}}
	files.ReadJSON(portsFile(dir, name), &known)
	return known
}

// updateListeners loads the provider's listeners, calls change and stores them, while no other provider picks a port.
func (e *Endpoint) updateListeners(ctx context.Context, change func() error) error {
	unlock, err := files.Lock(ctx, e.dir.LockFile("ports"), "another provider's choice of ports")
	if err != nil {
		return err
	}
	defer unlock()
	e.ports = readListeners(e.dir, e.provider.Name)
	if err := change(); err != nil {
		return err
	}
	return files.WriteJSON(portsFile(e.dir, e.provider.Name), e.ports, files.Public)
}

func debugPorts(debug plan.Debug) []int {
	return []int{debug.Port, debug.MetricsPort, debug.ProfilerPort}
}

// portsOfOthers maps the ports of the other providers, and all debug settings, to whose they are.
func (e *Endpoint) portsOfOthers() map[int]string {
	used := map[int]string{}
	for _, other := range e.plan.Providers {
		theirs := debugPorts(other.Debug)
		if other.Name != e.provider.Name && other.OnHost() {
			known := readListeners(e.dir, other.Name)
			theirs = slices.AppendSeq(slices.AppendSeq(theirs, maps.Values(known.Assigned)), maps.Values(known.InUse))
		}
		for _, port := range theirs {
			used[port] = other.Name
		}
	}
	delete(used, 0)
	return used
}

// inPod returns the port that the controller has in its pod, or 0 if nothing calls it there.
func (e *Endpoint) inPod(p purpose) int {
	return map[purpose]int{webhooks: e.provider.Controller.WebhookPort, health: e.Container.ReadyPort()}[p]
}

// userFlag returns the first of names that the user's extra_args set, or "".
func (e *Endpoint) userFlag(names []string) string {
	return supervisor.Flags(e.provider.Controller.UserFlags).First(names)
}

// userPort returns the port in the user's own flag, and whether there is such a flag.
func (e *Endpoint) userPort(p purpose) (port int, isSet bool) {
	name := e.userFlag(p.flags())
	value := workload.FlagValue(e.Container.Args, name)
	port, _ = strconv.Atoi(value[strings.LastIndex(value, ":")+1:]) // Text that is no number gives 0.
	return max(port, 0), name != ""
}

// assign makes sure that the provider has a port of its own for a purpose. With mustBeFree, a taken one is replaced.
func (e *Endpoint) assign(ctx context.Context, p purpose, mustBeFree bool) (err error) {
	used := e.portsOfOthers()
	if port := e.ports.Assigned[p]; port != 0 && used[port] == "" {
		if !mustBeFree || !loop.IsPortTaken("tcp", "", port) {
			return nil
		}
	}

	e.ports.Assigned[p], err = loop.Of(e.dir).Reserve(ctx, loop.PortRequest{
		For: e.provider.Name + " " + string(p), First: firstPort, Count: portCount, Seed: e.plan.Dir + e.provider.Name,
		Avoid: slices.AppendSeq(slices.Collect(maps.Keys(used)), maps.Values(e.ports.Assigned)),
	})
	return err
}

// choosePorts decides which ports are in use: the user's, else those that a flag or the build can give, else the pod's.
// When starting, they must be free.
func (e *Endpoint) choosePorts(ctx context.Context, starting bool) error {
	for _, p := range purposes {
		port, isUserSet := e.userPort(p)
		fix := "stop that, or change the port"
		switch {
		case isUserSet:
		case e.help.Flags.First(p.flags()) != "":
			if err := e.assign(ctx, p, starting); err != nil {
				return err
			}
			port = e.ports.Assigned[p]
		case slices.Contains(e.ports.Compiled, p):
			port, fix = e.ports.Assigned[p], "stop that, or build it again, which picks another port"
		default:
			port = e.inPod(p)
		}

		if owner := e.portsOfOthers()[port]; owner != "" {
			return clash(owner, e.provider.Name, port, p, isUserSet)
		}
		if err := e.checkFree(ctx, starting, port, fix); err != nil {
			return err
		}
		e.ports.InUse[p] = port
	}

	e.ports.InUse[webhooks] = cmp.Or(e.ports.Learned, e.ports.InUse[webhooks])
	for _, port := range debugPorts(e.provider.Debug) {
		if err := e.checkFree(ctx, starting, port, "stop that, or change the port"); err != nil {
			return err
		}
	}
	return nil
}

// HasTakenPort reports whether something listens on one of the controller's ports.
func (e *Endpoint) HasTakenPort() bool {
	all := slices.AppendSeq(debugPorts(e.provider.Debug), maps.Values(e.ports.InUse))
	return slices.ContainsFunc(all, func(port int) bool { return port != 0 && loop.IsPortTaken("tcp", "", port) })
}

func (e *Endpoint) checkFree(ctx context.Context, starting bool, port int, fix string) error {
	if !starting || port == 0 || !loop.IsPortTaken("tcp", "", port) {
		return nil
	}
	holder := loop.FindPortHolder(ctx, "", port)
	return &finding.Finding{Message: fmt.Sprintf("%s needs port %d, which is taken by %s", e.provider.Name, port, holder), Cure: fix}
}
