// Package host runs a controller on this machine as its pod would, and points the cluster at it.
package host

import (
	"context"
	"encoding/base64"
	"hash/crc32"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/model/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/model/workdir"
	"github.com/tilt-prepare/tilt-prepare/internal/model/workload"
	"github.com/tilt-prepare/tilt-prepare/internal/run/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/digest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/localca"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/ports"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// Chosen ports are below the range that systems hand to outgoing connections, and below Kubernetes' node ports.
const firstPort, portCount = 20000, 9000

// Endpoint is where a controller on the host listens.
type Endpoint struct {
	Ports
	plan       *plan.Plan
	provider   *plan.Provider
	controller workload.Container
	flags      flags
	ca         *localca.CA
}

// Ports is the part of an endpoint that is kept between runs, since the cluster's webhooks name it.
type Ports struct {
	// Address was worked out for the cluster that AddressFor stands for.
	Address    string `json:"address"`
	AddressFor string `json:"address_for"`
	Webhook    int    `json:"webhook,omitempty"`
	Health     int    `json:"health,omitempty"`
	Metrics    int    `json:"metrics,omitempty"`
	// Fixed are those of them that the binary has no flag for.
	Fixed []int `json:"fixed,omitempty"`
}

func portsFile(dir workdir.Dir, name string) string { return dir.State(name, "ports.json") }

// Resolve settles a provider's endpoint. When starting, its ports must be free, and any that can move do so.
func Resolve(ctx context.Context, client *kube.Client, p *plan.Plan, provider *plan.Provider, controller workload.Container, starting bool) (*Endpoint, error) {
	dir := workdir.Dir(p.Dir)
	e := &Endpoint{plan: p, provider: provider, controller: controller}
	var err error
	if e.flags, err = readFlags(ctx, dir, provider.Name); err != nil {
		return nil, err
	}
	if e.ca, err = localca.Load(ctx, dir, time.Now()); err != nil {
		return nil, err
	}
	unlock, err := dir.Lock(ctx, "ports")
	if err != nil {
		return nil, err
	}
	defer unlock()
	workdir.ReadJSON(portsFile(dir, provider.Name), &e.Ports)
	// Asking the engine is slow, so a restart trusts the answer that the last apply got.
	if cluster := digest.Of(client.Name, client.Cluster.Server, p.Cluster); !starting || e.AddressFor != cluster {
		if e.Address, err = Address(ctx, client, p.Cluster); err != nil {
			return nil, err
		}
		e.AddressFor = cluster
	}
	if err := e.choosePorts(ctx, starting); err != nil {
		return nil, err
	}
	return e, workdir.WriteJSON(portsFile(dir, provider.Name), e.Ports, workdir.Public)
}

// portsOfOthers maps the ports of the other providers, and all debug settings, to whose they are.
func (e *Endpoint) portsOfOthers() map[int]string {
	used := map[int]string{}
	for _, other := range e.plan.Providers {
		var theirs Ports
		if other.Name != e.provider.Name && other.OnHost() {
			workdir.ReadJSON(portsFile(workdir.Dir(e.plan.Dir), other.Name), &theirs)
		}
		for _, port := range []int{theirs.Webhook, theirs.Health, theirs.Metrics, other.Debug.Port, other.Debug.MetricsPort, other.Debug.ProfilerPort} {
			used[port] = other.Name
		}
	}
	return used
}

func (e *Endpoint) choosePorts(ctx context.Context, starting bool) error {
	used := e.portsOfOthers()
	wasFixed := e.Fixed
	e.Fixed = nil
	next := int(crc32.ChecksumIEEE([]byte(e.plan.Dir + e.provider.Name)))
	for _, use := range []struct {
		port    *int
		flags   []string
		inPod   int
		purpose string
	}{
		{&e.Webhook, webhookPortFlags, e.provider.Controller.WebhookPort, "webhooks"},
		{&e.Health, healthFlags, e.controller.ReadyPort(), "health checks"},
		{&e.Metrics, workload.MetricsFlags, 0, "metrics"},
	} {
		if e.flags.first(use.flags) == "" {
			if *use.port = use.inPod; use.inPod == 0 {
				continue
			}
			if owner, taken := used[use.inPod]; taken {
				return errors.Errorf("%s and %s both need port %d, and %s has no flag to move its %s; give its binary a --%s flag, or set `run: pod` for one of them",
					owner, e.provider.Name, use.inPod, e.provider.Name, use.purpose, use.flags[0])
			}
			e.Fixed = append(e.Fixed, use.inPod)
			continue
		}
		keep := *use.port != 0 && used[*use.port] == "" && !slices.Contains(wasFixed, *use.port) && (!starting || !ports.Taken("tcp", "", *use.port))
		for tries := 0; !keep; tries++ {
			if tries == portCount {
				return errors.Errorf("no port from %d to %d is free", firstPort, firstPort+portCount)
			}
			next++
			candidate := firstPort + next%portCount
			keep = used[candidate] == "" && !slices.Contains([]int{e.Webhook, e.Health, e.Metrics}, candidate) && !ports.Taken("tcp", "", candidate)
			*use.port = candidate
		}
	}
	debug := e.provider.Debug
	for _, port := range append([]int{debug.Port, debug.MetricsPort, debug.ProfilerPort}, e.Fixed...) {
		if starting && port != 0 && ports.Taken("tcp", "", port) {
			return errors.Errorf("%s needs port %d, which is taken by %s; stop that, or change the port", e.provider.Name, port, ports.Holder(ctx, "", port))
		}
	}
	return nil
}

// Digest changes when the cluster must be pointed anew.
func (e *Endpoint) Digest() string {
	return digest.Of(e.Address, e.Webhook, e.ca.PEM())
}

// Point returns the objects to apply: those that called the controller's Service call this machine instead.
func (e *Endpoint) Point(objects []*manifest.Object) []*manifest.Object {
	for _, o := range objects {
		for _, webhook := range o.Webhooks() {
			service := webhook.ClientConfig().Service
			if service == nil || !slices.Contains(e.provider.Controller.WebhookServices, service.Namespace+"/"+service.Name) {
				continue
			}
			webhook.Set(manifest.ClientConfig{
				URL:      "https://" + net.JoinHostPort(e.Address, strconv.Itoa(e.Webhook)) + service.Path,
				CABundle: base64.StdEncoding.EncodeToString(e.ca.PEM()),
			}, "clientConfig")
			for _, key := range manifest.InjectCAAnnotations {
				o.Remove("metadata", "annotations", key)
			}
		}
	}
	return workload.WithoutHostCertificates(objects, e.controller)
}
