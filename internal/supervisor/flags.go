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
	// Addresses holds the default of each flag for which that is an address with a port.
	Addresses map[string]string `json:"addresses,omitempty"`
}

// ReadHelp asks a binary for the flags that it takes along with some arguments, which may name a subcommand. One that
// crashes first shows nothing. It has the variables in env, but dir for its home and no kubeconfig, so that a program
// that ignores --help finds no cluster.
func ReadHelp(ctx context.Context, binary string, args []string, dir string, env []string) Help {
	ask := func(subcommand []string) string {
		ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
		defer cancel()
		cmd := exec.CommandContext(ctx, binary, slices.Concat(subcommand, []string{"--help"})...)
		cmd.Dir, cmd.WaitDelay = dir, time.Second
		cmd.Env = append(slices.Clone(env), "KUBECONFIG="+dir+"/no-kubeconfig", "HOME="+dir, "KUBERNETES_SERVICE_HOST=")
		text, _ := cmd.CombinedOutput() // Many programs exit with 2 after their help.
		return string(text)
	}

	// Any other word before --help would end the flags for Go's parser, and so start the controller.
	text := ask(nil)
	var subcommand []string
	for i, arg := range args {
		if strings.HasPrefix(arg, "-") {
			continue
		}
		isListed := regexp.MustCompile(`(?m)^\s+` + regexp.QuoteMeta(arg) + `(\s|,|$)`).MatchString(text)
		isOnlyChance := i == 0 && len(parseHelp(text).Flags) == 0
		if isListed || isOnlyChance {
			subcommand = append(subcommand, arg)
			text = ask(subcommand)
		}
	}
	return parseHelp(text)
}

// parseHelp reads the text of --help. A default belongs to the flag before it, on the same line or an earlier one.
func parseHelp(text string) Help {
	const flag, path, address = `^\s+(?:-\w, )?--?([\w.-]+)`, `(/[^")]*)`, `([^")\s]*:\d+)`
	pattern := regexp.MustCompile(`(?m)` + flag + `|\(default:? "?(?:` + path + `|` + address + `)"?\)`)

	help := Help{Paths: map[string]string{}, Addresses: map[string]string{}}
	for _, match := range pattern.FindAllStringSubmatch(text, -1) {
		switch name, last := match[1], len(help.Flags)-1; {
		case name != "":
			help.Flags = append(help.Flags, name)
		case last < 0:
		case match[2] != "":
			help.Paths[help.Flags[last]] = match[2]
		default:
			help.Addresses[help.Flags[last]] = match[3]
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
	if name := ReadHelp(context.Background(), binary, args, "/", os.Environ()).Flags.First(ProfilerFlags); name != "" {
		args[i] = "--" + name + "=" + strings.TrimPrefix(args[i], usual)
	}
	return args
}
