package supervisor

import (
	"context"
	"os"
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

// Help is what a binary's --help shows.
type Help struct {
	Flags Flags `json:"flags"`
	// Paths holds the default of each flag for which that is an absolute path.
	Paths map[string]string `json:"paths,omitempty"`
}

// ReadHelp asks a binary, which shows nothing if it crashes first. It has the variables in env, but dir for
// its home and no kubeconfig, so that a program that ignores --help finds no cluster.
func ReadHelp(ctx context.Context, binary, dir string, env []string) Help {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, binary, "--help")
	cmd.Dir, cmd.WaitDelay = dir, time.Second
	cmd.Env = append(slices.Clone(env), "KUBECONFIG="+dir+"/no-kubeconfig", "HOME="+dir, "KUBERNETES_SERVICE_HOST=")
	text, _ := cmd.CombinedOutput() // Many programs exit with 2 after their help.

	// A default belongs to the flag before it, on the same line or an earlier one.
	help := Help{Paths: map[string]string{}}
	for _, match := range regexp.MustCompile(`(?m)^\s+(?:-\w, )?--?([\w.-]+)|\(default:? "?(/[^")]*)"?\)`).FindAllSubmatch(text, -1) {
		if name := string(match[1]); name != "" {
			help.Flags = append(help.Flags, name)
		} else if len(help.Flags) > 0 {
			help.Paths[help.Flags[len(help.Flags)-1]] = string(match[2])
		}
	}
	return help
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
	if name := ReadHelp(context.Background(), binary, "/", os.Environ()).Flags.First(ProfilerFlags); name != "" {
		args[i] = "--" + name + "=" + strings.TrimPrefix(args[i], usual)
	}
	return args
}
