package session

import (
	"context"
	"sync"

	"github.com/tilt-prepare/tilt-prepare/internal/build"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
)

// builders returns one for each provider that can be built. A pod's takes the nodes to have this machine's architecture.
func (s *Session) builders() (all []build.Builder) {
	for i := range s.Plan.Providers {
		provider, platform := &s.Plan.Providers[i], build.HostPlatform
		if !provider.OnHost() {
			platform.OS = "linux"
		}
		if provider.Build != nil && len(provider.MissingVariables) == 0 {
			all = append(all, build.Builder{Dir: s.dir(), Provider: provider, Others: s.Plan.Providers, Platform: platform, Log: s.Log})
		}
	}
	return all
}

// FirstBuilds returns the names of the providers that have yet to be compiled.
func (s *Session) FirstBuilds() (names []string) {
	for _, builder := range s.builders() {
		if builder.IsFirst() {
			names = append(names, builder.Provider.Name)
		}
	}
	return names
}

// FindSources records the imports of the providers that have yet to be compiled, as far as that takes no download.
func (s *Session) FindSources(ctx context.Context) {
	for _, builder := range s.builders() {
		if builder.IsFirst() && !files.IsLocked(s.dir().BuildLock(builder.Provider.Name)) {
			_ = builder.FindSources(ctx, true) // The build tries again.
		}
	}
}

// BuildAhead starts on the first builds, which need no cluster. stop waits for the providers' modules to be fetched, and
// ends all else. Tilt's builds go on from there.
func (s *Session) BuildAhead(ctx context.Context) (stop func()) {
	compileCtx, cancel := context.WithCancel(ctx)
	var fetching, compiling sync.WaitGroup
	for _, builder := range s.builders() {
		if !builder.IsFirst() {
			continue
		}

		// Each lock is taken before any build starts, since the builds take turns by them.
		unlock, isFree := files.TryLock(s.dir().BuildLock(builder.Provider.Name))
		if !isFree {
			continue
		}
		fetching.Add(1)
		defer compiling.Go(func() {
			defer unlock()
			err := builder.FindSources(ctx, false)
			if fetching.Done(); err == nil {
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
