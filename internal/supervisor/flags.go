package supervisor

import (
	"context"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"time"
)

// ProfilerFlags are the names under which controllers take the profiler's address, the most usual first.
var ProfilerFlags = []string{"profiler-address", "pprof-bind-address", "pprof-addr"}

// Flags are the names of the flags that a binary takes.
type Flags []string

// ReadFlags returns the flags that a binary's --help shows, which are none if it crashes first. It runs in dir, and
// with no kubeconfig, so that a program that ignores --help finds no cluster.
func ReadFlags(ctx context.Context, binary, dir string) Flags {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, binary, "--help")
	cmd.Dir, cmd.WaitDelay = dir, time.Second
	cmd.Env = append(cmd.Environ(), "KUBECONFIG="+dir+"/no-kubeconfig", "HOME="+dir, "KUBERNETES_SERVICE_HOST=")
	help, _ := cmd.CombinedOutput() // Many programs exit with 2 after their help.
	var flags Flags
	for _, match := range regexp.MustCompile(`(?m)^\s+(?:-\w, )?--?([\w.-]+)`).FindAllSubmatch(help, -1) {
		flags = append(flags, string(match[1]))
	}
	return flags
}

// First returns the first of names that the binary takes, or "".
func (f Flags) First(names []string) string {
	for _, name := range names {
		if slices.Contains(f, name) {
			return name
		}
	}
	return ""
}

// withProfilerFlag returns the arguments with the profiler's flag spelt as the binary takes it. A pod's arguments are
// written before there is a binary to ask.
func withProfilerFlag(binary string, args []string) []string {
	usual := "--" + ProfilerFlags[0] + "="
	i := slices.IndexFunc(args, func(arg string) bool { return strings.HasPrefix(arg, usual) })
	if i < 0 {
		return args
	}
	args = slices.Clone(args)
	if name := ReadFlags(context.Background(), binary, "/").First(ProfilerFlags); name != "" {
		args[i] = "--" + name + "=" + strings.TrimPrefix(args[i], usual)
	}
	return args
}
