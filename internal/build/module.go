package build

import (
	"context"
	stderrors "errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/build/compile"
	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/release"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// runModule is Run for a provider from Cluster API's Go module.
func (b Builder) runModule(ctx context.Context, install func() error) error {
	began := time.Now()
	err := b.compileModule(ctx)
	if err == nil {
		_, version, _ := strings.Cut(b.Provider.Module.Sources[b.Provider.Module.Path], "@")
		fmt.Fprintf(b.Log, "%s is Cluster API's %s.\n", b.Provider.Name, version)
		err = install()
	}
	b.Step.Update(func(step *loop.Step) { step.Sources = compile.SourcesDigest(b.Dir, b.Provider, began) })
	return err
}

// compileModule stages the program of such a provider. It is built in the working directory, since its dependencies are
// that project's. Go's cache shares the compiled packages between projects.
func (b Builder) compileModule(ctx context.Context) error {
	const fix = "Check the network and GOPROXY, or set capi_version in the settings to another version"
	module, err := b.downloadedModule(ctx)
	if err != nil {
		return errors.Errorf("%v\n%s", err, fix)
	}
	w, err := b.wrapperFor(ctx, module)
	if err != nil {
		return errors.Errorf("%v\n%s", err, fix)
	}

	sharer, goMod := compile.SharedGoMod(b.Dir, b.Others)
	if goMod == "" || w.isOlderThan(goMod) {
		if goMod != "" {
			fmt.Fprintf(b.Log, "%s has a newer client-go than Cluster API is written for, so %s gets Cluster API's own dependencies.\n",
				sharer, b.Provider.Name)
		}
		if err := b.storeSources(compile.Sources{Main: b.Provider.Build.Main, SharedGoMod: goMod}); err != nil {
			return err
		}
	} else {
		b.wrapperDir = b.Dir.State(b.Provider.Name, "wrapper", "shared")
		err := b.compileInWrapper(ctx, w, goMod, module.Package)
		if recordErr := b.recordSharedSources(ctx, goMod, module.Package); recordErr != nil || !isRejection(ctx, err) {
			return stderrors.Join(err, recordErr)
		}
		fmt.Fprintf(b.Log, "%s does not build with the dependencies of %s, so it gets Cluster API's own, which takes longer. It said: %v\n",
			b.Provider.Name, sharer, err)
	}

	b.wrapperDir = b.Dir.State(b.Provider.Name, "wrapper", "plain")
	if err := b.compileInWrapper(ctx, w, "", module.Package); err != nil {
		return errors.Errorf("%v\n%s", err, fix)
	}
	return nil
}

// downloadedModule returns the provider's module. A plan that was made before the download could not see its layout.
func (b Builder) downloadedModule(ctx context.Context) (*plan.Module, error) {
	module := b.Provider.Module
	if len(b.Provider.Downloads) == 0 {
		return module, nil
	}
	downloaded, err := DownloadModule(ctx, module.Sources[module.Path])
	if err != nil {
		return nil, err
	}
	module, _ = release.FitLayout(*module, downloaded.Dir)
	return module, nil
}

// compileInWrapper stages a package of the wrapper module, with the dependencies of a user's go.mod if that is not "".
// The error holds what the go command has printed.
func (b Builder) compileInWrapper(ctx context.Context, w wrapper, usersGoMod, pkg string) error {
	source, err := w.files(usersGoMod)
	if err != nil {
		return err
	}
	var messages strings.Builder
	withMessages := func(err error) error { return fmt.Errorf("%w: %s", err, strings.TrimSpace(messages.String())) }
	if err := b.writeWrapper(ctx, source, pkg, &messages); err != nil {
		return withMessages(err)
	}

	// Only a first build is taken for cold. Asking the go command would take as long as a build with nothing to do.
	endTurn, err := b.takeTurn(ctx, func(context.Context) bool { return b.IsFirst() })
	if err != nil {
		return err
	}
	defer endTurn()
	if err := b.goBuild(ctx, &messages, pkg); err != nil {
		return withMessages(err)
	}
	return nil
}

// inFolders is the format in which `go list` prints the folder of each package whose module is replaced by a folder.
const inFolders = `-f={{with .Module}}{{with .Replace}}{{if not .Version}}{{$.Dir}}{{end}}{{end}}{{end}}`

// recordSharedSources stores which of the user's files go into the program: the go.mod, and the packages that it
// replaces by folders.
func (b Builder) recordSharedSources(ctx context.Context, goMod, pkg string) error {
	found := compile.Sources{Main: b.Provider.Build.Main, SharedGoMod: goMod}
	if users, err := compile.ReadGoMod(goMod); err == nil && slices.ContainsFunc(users.Replace, isFolder) {
		// If this fails, so has the build, and that has said why.
		listed, _ := b.goCommand(slices.Concat([]string{"list", "-e", "-deps", inFolders}, b.flags(), []string{pkg})...).Output(ctx)
		found.Packages = strings.FieldsFunc(listed, func(r rune) bool { return r == '\n' })
	}
	return b.storeSources(found)
}
