package build

import (
	"context"
	stderrors "errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/build/compile"
	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/command"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// Builder builds one provider.
type Builder struct {
	Dir      workdir.Dir
	Provider *plan.Provider
	// Others are all enabled providers, whose generators may write code that this one imports.
	Others   []plan.Provider
	Platform Platform
	Log      io.Writer
	// Step is told which sources were compiled.
	Step *loop.Reporter
	// Overlay, if it is set, returns the files that the compiler is to read in place of those on disk, by path.
	Overlay func(compile.Sources) (map[string][]byte, error)

	// wrapperDir is the module in which one of Cluster API's providers is built.
	wrapperDir string
}

// Run generates and compiles the provider, and calls install to put the binary in its place. It then records the
// imports, also after a failure, whose fix may be in a package that was not watched.
func (b Builder) Run(ctx context.Context, install func() error) error {
	if b.Provider.Module != nil {
		return b.runModule(ctx, install)
	}

	err := b.generate(ctx)
	began := time.Now()
	if err == nil {
		err = b.compile(ctx)
	}
	if err == nil {
		err = install()
	}

	used := b.flags()
	err = stderrors.Join(err, b.recordSources(ctx))
	if !slices.Equal(used, b.flags()) {
		fmt.Fprintf(b.Log, "A file now depends on the build tag %s, so it is built again.\n", compile.UpstreamTag)
		return b.Run(ctx, install)
	}

	b.Step.Update(func(step *loop.Step) { step.Sources = compile.SourcesDigest(b.Dir, b.Provider, began) })
	return err
}

// staged returns where the compiler writes the binary: beside the running one, which a compile error leaves alone.
func (b Builder) staged() string { return b.Dir.State(b.Provider.Name, "staged") }

// env returns the go command's variables for the provider. On the host, cgo is as the user has it, since nearly every
// package in their cache depends on that.
func (b Builder) env() []string {
	env := b.Platform.Env()
	if b.Provider.Debug.RaceDetector {
		return append(env, "CGO_ENABLED=1")
	}
	if b.Provider.OnHost() {
		return slices.DeleteFunc(env, func(entry string) bool { return strings.HasPrefix(entry, "CGO_") })
	}
	return env
}

// goCommand returns a go command that runs in the provider's main package, or in its wrapper module.
func (b Builder) goCommand(args ...string) command.Command {
	cmd := command.Command{Args: append([]string{"go"}, args...), Dir: b.Provider.Build.Main, Env: b.env()}
	if b.wrapperDir != "" {
		cmd.Dir, cmd.Env = b.wrapperDir, append(cmd.Env, OwnModuleEnv()...)
	}
	return cmd
}

// flags returns the provider's flags, with the tags that its sources were found to need. Private linker flags are left
// out, since only the link needs them.
func (b Builder) flags() []string {
	flags := compile.Flags(b.Provider, compile.ReadSources(b.Dir, b.Provider).Tags()...)
	if b.hasPrivateLDFlags() {
		return slices.DeleteFunc(flags, isLDFlags)
	}
	return flags
}

func (b Builder) compile(ctx context.Context) error {
	name, main := b.Provider.Name, b.Provider.Build.Main
	entries := files.ListOrEmpty(main)
	if !slices.ContainsFunc(entries, func(entry os.DirEntry) bool { return filepath.Ext(entry.Name()) == ".go" }) {
		return errors.Errorf("%s has no Go files; set go_main in the config of %s to its main package", main, name)
	}
	if b.Provider.Debug.RaceDetector && b.Platform != HostPlatform {
		const fix = "set `run: host` for %s, or turn race_detector off"
		const cause = "the race detector needs cgo, which cannot build for %s on %s; "
		return errors.Errorf(cause+fix, b.Platform, HostPlatform, name)
	}

	// Later builds go by the imports that the one before recorded, which spares each save the wait.
	if err := b.FindSources(ctx, false); err != nil {
		return err
	}
	endTurn, err := b.takeTurn(ctx, b.isCold)
	if err != nil {
		return err
	}
	defer endTurn()

	started := time.Now()
	flags, err := b.overlayAndCoverFlags(ctx)
	if err != nil {
		return err
	}

	messages := rebased{from: main, to: string(b.Dir), log: b.Log}
	if err := b.goBuild(ctx, messages, append(flags, ".")...); err != nil {
		return errors.Wrap(err, "what is running stays as it is")
	}
	fmt.Fprintf(b.Log, "Built %s for %s in %s.\n", name, b.Platform, time.Since(started).Round(10*time.Millisecond))
	return nil
}

// goBuild runs `go build` with the provider's flags and more arguments, and leaves the binary at the staged path.
func (b Builder) goBuild(ctx context.Context, messages io.Writer, more ...string) error {
	args := slices.Concat([]string{"build", "-v", "-o", b.staged()}, b.flags(), more)
	build, err := b.withPrivateLDFlags(ctx, b.goCommand(args...))
	if err != nil {
		return err
	}

	// The go command takes its output for up to date by its first pages, even if it was killed while writing the rest.
	// And it would write through a link into the user's cache, which an earlier release may have left.
	whole := b.staged() + ".whole"
	if _, err := os.Readlink(b.staged()); os.Remove(whole) != nil || err == nil {
		_ = os.Remove(b.staged()) // There may be none.
	}

	err = WithProgress(ctx, build, b.Provider.Name, b.Log, messages)
	if err != nil && !isRejection(ctx, err) {
		return err
	}
	return stderrors.Join(err, files.Write(whole, nil, files.Public))
}

// isRejection reports whether a go command has failed by its own decision, and was neither stopped nor killed.
func isRejection(ctx context.Context, err error) bool {
	var exit *exec.ExitError
	return ctx.Err() == nil && errors.As(err, &exit) && exit.Exited()
}
