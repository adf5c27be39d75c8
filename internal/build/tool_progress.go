package build

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/command"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/progress"
)

// NoOutput is the flag that keeps `go list` from printing its packages.
const NoOutput = `-f={{""}}`

// FetchModules are the arguments of the go command that, before a build's flags and package, download the modules that it needs.
var FetchModules = []string{"list", "-deps", NoOutput}

// WithProgress runs a go command, and shows how far it is. It counts the lines in which -v names a package or a
// download, and sends all else that the command prints to output.
func WithProgress(ctx context.Context, cmd command.Command, what string, log, output io.Writer) error {
	lines := &goOutput{others: output, compiled: map[string]bool{}}
	listCtx, cancel := context.WithCancel(ctx)

	// The total takes the go command a second, so it is only asked for once a build turns out to be long.
	total := sync.OnceValue(func() int { return lines.totalWith(StalePackages(listCtx, cmd)) })
	stop := progress.Show(ctx, log, "building "+what, func() progress.Count {
		count := lines.count()
		if count.Unit == "packages" {
			count.Total = total()
		}
		return count
	})

	// Only an interrupt makes the go command finish the packages in hand, and remove its temporary folder.
	streamed := cmd
	streamed.StopWith = os.Interrupt
	err := streamed.Stream(ctx, lines)
	cancel()
	stop()
	return err
}

// StalePackages returns the packages that a `go build` or a `go list` has yet to compile, each with its folder. It fetches the
// modules that are missing. If the go command cannot tell, the build will say why.
func StalePackages(ctx context.Context, build command.Command) map[string]string {
	flags := slices.Clone(build.Args[2:])
	if i := slices.Index(flags, "-o"); i >= 0 {
		flags = slices.Delete(flags, i, i+2)
	}
	flags = slices.DeleteFunc(flags, func(flag string) bool { return flag == "-export" || strings.HasPrefix(flag, "-f=") })
	build.Args = slices.Concat([]string{build.Args[0], "list", "-deps", "-f={{if .Stale}}{{.ImportPath}} {{.Dir}}{{end}}"}, flags)

	listed, _ := build.Output(ctx)
	stale := map[string]string{}
	for line := range strings.Lines(listed) {
		name, dir, _ := strings.Cut(strings.TrimSpace(line), " ")
		stale[name] = dir
	}
	return stale
}

// goOutput counts what the go command reports.
type goOutput struct {
	others io.Writer

	mu         sync.Mutex
	downloaded int
	compiled   map[string]bool
}

// packagePath matches a package's path, a part of which may have been masked.
var packagePath = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\w.~+/\[\]-]+$`) })

// Write takes whole lines.
func (o *goOutput) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for line := range bytes.Lines(data) {
		line = bytes.TrimSuffix(line, []byte("\n"))
		switch {
		case bytes.HasPrefix(line, []byte("go: downloading ")):
			o.downloaded++
		case packagePath().Match(line):
			o.compiled[string(line)] = true
		default:
			fmt.Fprintf(o.others, "%s\n", line)
		}
	}
	return len(data), nil
}

// count returns the modules that were downloaded until the first package is compiled, and then the packages.
func (o *goOutput) count() progress.Count {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.compiled) == 0 {
		return progress.Count{Done: o.downloaded, Unit: "modules downloaded"}
	}
	return progress.Count{Done: len(o.compiled), Unit: "packages"}
}

// totalWith returns how many packages the whole build compiles, given those that were stale a moment ago.
func (o *goOutput) totalWith(stale map[string]string) int {
	if len(stale) == 0 {
		return 0
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	for name := range o.compiled {
		stale[name] = ""
	}
	return len(stale)
}
