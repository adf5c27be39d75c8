package loop

import (
	"context"
	"maps"
	"slices"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/plan"
)

// PortRequest says which port is wanted.
type PortRequest struct {
	// For names the port's use. A second request for the same use replaces the first.
	For string
	// First and Count are the range. With a Seed, the search starts at a place that depends on it.
	First, Count int
	Seed         string
	// Avoid are the ports that the caller knows to be spoken for.
	Avoid []int
}

// Reserve picks a free port, which no running loop then picks again. That matters because the program that is to
// listen on it may take minutes to compile.
func (l Loop) Reserve(ctx context.Context, request PortRequest) (port int, err error) {
	err = l.Update(ctx, func(own *Record) error {
		delete(own.Ports, request.For)
		reserved := slices.AppendSeq(slices.Clone(request.Avoid), maps.Values(own.Ports))
		for _, other := range allRecords() {
			isRunning := other.Up.Alive() || other.Tilt.Alive()
			if other.Dir != l.Dir && isRunning {
				reserved = slices.AppendSeq(append(reserved, other.Tilt.Port), maps.Values(other.Ports))
			}
		}

		port = FreePort(request.First, request.Count, request.Seed, reserved)
		if port == 0 {
			return errors.Errorf("no port from %d to %d is free", request.First, request.First+request.Count-1)
		}
		own.reserve(request.For, port)
		return nil
	})
	return port, err
}

// ClaimDebugPorts reserves the ports that a provider's settings name.
func (r *Record) ClaimDebugPorts(provider string, debug plan.Debug) {
	for use, port := range map[string]int{"debug": debug.Port, "debug metrics": debug.MetricsPort, "profiler": debug.ProfilerPort} {
		if port != 0 {
			r.reserve(provider+" "+use, port)
		}
	}
}

func (r *Record) reserve(use string, port int) {
	if r.Ports == nil {
		r.Ports = map[string]int{}
	}
	r.Ports[use] = port
}
