package workload

import (
	"slices"
	"strings"
)

// The names under which controllers take the same setting.
var (
	LeaderElectionFlags = []string{"leader-elect", "enable-leader-election", "leader-election"}
	MetricsFlags        = []string{"diagnostics-address", "metrics-bind-address", "metrics-bind-addr", "metrics-addr", "metrics-address"}
)

// FlagName returns "v" for "--v=4" or "-v", and "" for an argument that is not a flag.
func FlagName(arg string) string {
	if !strings.HasPrefix(arg, "-") {
		return ""
	}
	name, _, _ := strings.Cut(strings.TrimLeft(arg, "-"), "=")
	return name
}

// FlagValue returns the last value that the arguments give to a flag of one of these names.
func FlagValue(args []string, names ...string) (value string) {
	for i, arg := range args {
		if !slices.Contains(names, FlagName(arg)) {
			continue
		}
		var inline bool
		_, value, inline = strings.Cut(arg, "=")
		if !inline && i+1 < len(args) && FlagName(args[i+1]) == "" {
			value = args[i+1]
		}
	}
	return value
}

// SetFlag returns the arguments with a flag set to this value alone. What follows "--" is not flags, and stays last.
func SetFlag(args []string, name, value string) []string {
	var kept []string
	i := 0
	for ; i < len(args) && args[i] != "--"; i++ {
		if FlagName(args[i]) != name {
			kept = append(kept, args[i])
		} else if !strings.Contains(args[i], "=") && i+1 < len(args) && !strings.HasPrefix(args[i+1], "-") {
			i++
		}
	}
	return slices.Concat(kept, []string{"--" + name + "=" + value}, args[i:])
}

func isLeaderElection(arg string) bool {
	return slices.Contains(LeaderElectionFlags, FlagName(arg))
}

// ElectsLeader reports whether the container's arguments turn leader election on.
func (c Container) ElectsLeader() bool {
	args := slices.Concat(c.Command, c.Args)
	return slices.ContainsFunc(args, isLeaderElection) && FlagValue(args, LeaderElectionFlags...) != "false"
}

func withoutLeaderElection(args []string) []string {
	args = slices.Clone(args)
	for i, arg := range args {
		if isLeaderElection(arg) {
			args[i] = "--" + FlagName(arg) + "=false"
		}
	}
	return args
}
