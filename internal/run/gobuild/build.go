// Package gobuild compiles a provider, and the supervisor and Delve that go with it.
package gobuild

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/model/workdir"
	"github.com/tilt-prepare/tilt-prepare/internal/supervisor"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/command"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// Platform is where a binary runs.
type Platform struct {
	OS, Arch string
}

// Host is this machine.
var Host = Platform{runtime.GOOS, runtime.GOARCH}

func (p Platform) String() string { return p.OS + "/" + p.Arch }

func (p Platform) env(cgo bool) []string {
	enabled := "0"
	if cgo {
		enabled = "1"
	}
	return []string{"GOOS=" + p.OS, "GOARCH=" + p.Arch, "CGO_ENABLED=" + enabled}
}

// Flags returns the flags of `go build` for a provider.
func Flags(p *plan.Provider) []string {
	// The tag is upstream's. Stamping the commit would make every commit a new binary.
	flags := []string{"-tags=" + strings.Join(append([]string{"fieldsv1string"}, p.Build.Tags...), ","), "-buildvcs=false"}
	// Delve starts sooner if it need not unpack the debug data.
	ldflags := "-compressdwarf=false " + p.Build.LDFlags
	if p.Debug.RaceDetector {
		flags = append(flags, "-race")
		if !p.OnHost() {
			ldflags += " -linkmode=external -extldflags=-static"
		}
	}
	if p.Debug.Port != 0 {
		// A breakpoint needs the symbols and the real paths, whatever ldflags and GOFLAGS say.
		flags = append(flags, "-gcflags=all=-N -l", "-trimpath=false")
		ldflags += " -s=false -w=false"
	}
	return append(flags, "-ldflags="+strings.TrimSpace(ldflags))
}

// Builder builds one provider.
type Builder struct {
	Dir      workdir.Dir
	Provider *plan.Provider
	Platform Platform
	Log      io.Writer
}

func (b Builder) staged() string { return b.Dir.State(b.Provider.Name, "staged") }

func (b Builder) goCommand(args ...string) command.Command {
	return command.Command{Args: append([]string{"go"}, args...), Dir: b.Provider.Build.Main, Env: b.Platform.env(b.Provider.Debug.RaceDetector)}
}

// Compile builds the binary beside the running one, which a compile error therefore leaves alone.
func (b Builder) Compile(ctx context.Context) error {
	main := b.Provider.Build.Main
	entries, _ := os.ReadDir(main)
	if !slices.ContainsFunc(entries, func(entry os.DirEntry) bool { return filepath.Ext(entry.Name()) == ".go" }) {
		return errors.Errorf("%s has no Go files; set go_main in the config of %s to its main package", main, b.Provider.Name)
	}
	if b.Provider.Debug.RaceDetector && b.Platform != Host {
		return errors.Errorf("the race detector needs cgo, which cannot build for %s on %s; set `run: host` for %s, or turn race_detector off", b.Platform, Host, b.Provider.Name)
	}
	started := time.Now()
	if err := b.goCommand(slices.Concat([]string{"build", "-o", b.staged()}, Flags(b.Provider), []string{"."})...).Stream(ctx, b.Log); err != nil {
		return errors.Wrap(err, "what is running stays as it is")
	}
	fmt.Fprintf(b.Log, "Built %s for %s in %s.\n", b.Provider.Name, b.Platform, time.Since(started).Round(10*time.Millisecond))
	return b.addTools(ctx)
}

// addTools puts the supervisor and Delve where the controller's start needs them.
func (b Builder) addTools(ctx context.Context) error {
	name := b.Provider.Name
	delvePath := filepath.Join(b.Dir.ImageContext(name), supervisor.DelveFile)
	if b.Provider.OnHost() {
		delvePath = HostDelve(b.Dir, name)
	} else {
		program, err := buildSupervisor(ctx, b.Platform)
		if err != nil {
			return err
		}
		if err := b.copy(program, filepath.Join(b.Dir.ImageContext(name), supervisor.ProgramFile)); err != nil {
			return err
		}
	}
	if b.Provider.Debug.Port == 0 {
		return os.RemoveAll(delvePath)
	}
	delve, err := b.findDelve(ctx)
	if err != nil {
		return err
	}
	if b.Provider.OnHost() {
		// A copy might not find the libraries or the signature that the installed one has.
		if current, _ := os.Readlink(delvePath); current == delve {
			return nil
		}
		_ = os.Remove(delvePath)
		return os.Symlink(delve, delvePath)
	}
	return b.copy(delve, delvePath)
}

// HostDelve returns the link to the Delve that a provider on the host runs under.
func HostDelve(dir workdir.Dir, name string) string { return dir.State(name, supervisor.DelveFile) }
