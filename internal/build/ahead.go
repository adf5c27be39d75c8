package build

import (
	"context"
	"io"
	"slices"

	"github.com/tilt-prepare/tilt-prepare/internal/build/compile"
)

// IsFirst reports whether the provider has yet to be compiled in this folder.
func (b Builder) IsFirst() bool { return compile.BuiltWith(b.Dir, b.Provider.Name) == "" }

// FindSources records a provider's imports, unless that has been done. If they are known before Tilt loads, its first
// build is its only one: the record changes what the build watches, and Tilt then runs it again. Offline, it fetches no
// module, and so is quick.
func (b Builder) FindSources(ctx context.Context, isOffline bool) error {
	if b.Provider.Module != nil || len(compile.ReadSources(b.Dir, b.Provider).Packages) > 0 {
		return nil
	}
	if isOffline {
		return b.recordSources(ctx, "GOPROXY=off")
	}

	// The build reports a module that cannot be had.
	_ = WithProgress(ctx, b.goCommand(slices.Concat(FetchModules, b.flags(), []string{"."})...), b.Provider.Name, b.Log, io.Discard)
	return b.recordSources(ctx)
}

// CompileAhead fills the caches for a first build, and installs nothing. It may be stopped at any time, and leaves
// mistakes for that build to report.
func (b Builder) CompileAhead(ctx context.Context) {
	if b.Provider.Module != nil {
		_ = b.compileModule(ctx) // The build reports it.
		return
	}

	if endTurn, err := b.takeTurn(ctx, b.isCold); err == nil {
		defer endTurn()
		args := slices.Concat([]string{"list", "-v", "-export", NoOutput}, b.flags(), []string{"."})
		_ = WithProgress(ctx, b.goCommand(args...), b.Provider.Name, b.Log, io.Discard) // The build reports it.
	}
}
