package build

import (
	"context"
	"io"
	"sync"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// firstBuilders returns one for each of a plan's providers that has yet to be compiled. A pod's takes the nodes to have
// this machine's architecture.
func firstBuilders(p *plan.Plan, log io.Writer) (builders []Builder) {
	for i := range p.Providers {
		provider, platform := &p.Providers[i], HostPlatform
		if !provider.OnHost() {
			platform.OS = "linux"
		}

		builder := Builder{Dir: workdir.Dir(p.Dir), Provider: provider, Others: p.Providers, Platform: platform, Log: log}
		if provider.Build != nil && len(provider.MissingVariables) == 0 && builder.IsFirst() {
			builders = append(builders, builder)
		}
	}
	return builders
}

// NeverBuilt returns the names of a plan's providers that have yet to be compiled.
func NeverBuilt(p *plan.Plan) (names []string) {
	for _, builder := range firstBuilders(p, io.Discard) {
		names = append(names, builder.Provider.Name)
	}
	return names
}

// FindFirstSources records the imports of those providers, as far as that takes no download.
func FindFirstSources(ctx context.Context, p *plan.Plan) {
	for _, builder := range firstBuilders(p, io.Discard) {
		if !files.IsLocked(builder.Dir.BuildLock(builder.Provider.Name)) {
			_ = builder.FindSources(ctx, true) // The build tries again.
		}
	}
}

// StartFirstBuilds starts to compile those providers, which needs no cluster. stop waits for their modules to be
// fetched, and ends all else. Tilt's builds go on from there.
func StartFirstBuilds(ctx context.Context, p *plan.Plan, log io.Writer) (stop func()) {
	compileCtx, cancel := context.WithCancel(ctx)
	var fetching, compiling sync.WaitGroup
	for _, builder := range firstBuilders(p, log) {
		// Each lock is taken before any build starts, since the builds take turns by them.
		unlock, isFree := files.TryLock(builder.Dir.BuildLock(builder.Provider.Name))
		if !isFree {
			continue
		}
		fetching.Add(1)
		defer compiling.Go(func() {
			defer unlock()
			err := builder.FindSources(ctx, false)
			fetching.Done()
			if err == nil {
				builder.CompileAhead(compileCtx)
			}
		})
	}

	return func() {
		fetching.Wait()
		cancel()
		compiling.Wait()
	}
}
