package endpoint

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/manifest/workload"
	"github.com/tilt-prepare/tilt-prepare/internal/supervisor"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// WithFlags sets the ports and the certificate folder by the flags that the binary shows. A flag of the user's
// own is left as it is.
func (e *Endpoint) WithFlags(args []string, certDir string) ([]string, error) {
	set := func(names []string, value string) bool {
		// A binary may take an old and a new name, and the manifests say which one counts.
		isUnused := func(name string) bool { return workload.FlagValue(args, name) == "" }
		name := cmp.Or(e.help.Flags.First(slices.DeleteFunc(slices.Clone(names), isUnused)), e.help.Flags.First(names))
		if name != "" && e.userFlag(names) == "" {
			args = workload.SetFlag(args, name, value)
		}
		return name != ""
	}

	// A port of 0 turns the webhook server off.
	if workload.FlagValue(args, webhookPortFlags...) != "0" {
		set(webhookPortFlags, strconv.Itoa(e.ports.Assigned[webhooks]))
	}
	set(certDirFlags, certDir)
	set(healthFlags, loopback(e.ports.Assigned[health]))

	debug := e.provider.Debug
	if !set(workload.MetricsFlags, loopback(cmp.Or(debug.MetricsPort, e.ports.Assigned[metrics]))) && debug.MetricsPort != 0 {
		return nil, e.noFlagFor("metrics_port", workload.MetricsFlags)
	}
	// `check` reads the metrics of the user's providers. On a port of our choice, nobody expects them to need a token.
	if e.provider.Module == nil && debug.MetricsPort == 0 && e.userFlag(workload.MetricsFlags) == "" {
		set([]string{"insecure-diagnostics"}, "true")
		set([]string{"metrics-secure"}, "false")
	}
	if debug.ProfilerPort != 0 && !set(supervisor.ProfilerFlags, loopback(debug.ProfilerPort)) {
		return nil, e.noFlagFor("profiler_port", supervisor.ProfilerFlags)
	}
	if e.mustMoveProfiler(args) {
		set(supervisor.ProfilerFlags, loopback(0))
		fmt.Fprintf(e.log, "Its profiler gets any free port, since another provider may have the same. To choose one, set debug.%s.profiler_port.\n",
			e.provider.Name)
	}
	e.warnIfOverridden("metrics_port", debug.MetricsPort, workload.MetricsFlags)
	e.warnIfOverridden("profiler_port", debug.ProfilerPort, supervisor.ProfilerFlags)

	// Some controllers elect a leader unless told not to, and only a pod knows in which namespace.
	if name := e.help.Flags.First(workload.LeaderElectionFlags); workload.FlagValue(args, name) != "false" {
		set([]string{name}, "false")
	}
	return args, nil
}

// MetricsURL returns the address of the controller's metrics, or "" if no flag and no change to its build has set that.
func (e *Endpoint) MetricsURL() string {
	port := e.ports.InUse[metrics]
	if port == 0 {
		return ""
	}
	if e.userFlag(workload.MetricsFlags) == "" {
		port = cmp.Or(e.provider.Debug.MetricsPort, port)
	}
	return "http://" + loopback(port) + "/metrics"
}

// mustMoveProfiler reports whether the manifests or a flag's default turn the profiler on, beside another controller for
// which they may do the same.
func (e *Endpoint) mustMoveProfiler(args []string) bool {
	name := e.help.Flags.First(supervisor.ProfilerFlags)
	if name == "" || e.provider.Debug.ProfilerPort != 0 || e.userFlag(supervisor.ProfilerFlags) != "" {
		return false
	}

	address := e.help.Addresses[name]
	if slices.ContainsFunc(args, func(arg string) bool { return workload.FlagName(arg) == name }) {
		address = workload.FlagValue(args, name)
	}
	return strings.Contains(address, ":") && e.hasNeighbour()
}

// hasNeighbour reports whether another provider of the user's runs on the host.
func (e *Endpoint) hasNeighbour() bool {
	isOther := func(p plan.Provider) bool { return p.Name != e.provider.Name && p.OnHost() && p.Module == nil }
	return slices.ContainsFunc(e.plan.Providers, isOther)
}

func (e *Endpoint) noFlagFor(key string, names []string) error {
	return errors.Errorf("debug.%s.%s is set, but the binary has no flag such as --%s; add one, or remove the port",
		e.provider.Name, key, names[0])
}

func (e *Endpoint) warnIfOverridden(key string, port int, names []string) {
	if name := e.userFlag(names); name != "" && port != 0 {
		fmt.Fprintf(e.log, "Warning: debug.%s.%s is ignored, since extra_args sets --%s.\n", e.provider.Name, key, name)
	}
}
