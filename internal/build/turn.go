package build

import (
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// startGrace is how long a first build lets the user's own provider, which Tilt starts at the same time, get ahead.
const startGrace = 300 * time.Millisecond

// takeTurn waits until the build may run. Two cold builds at once would each compile all that they share, so they take
// turns, the user's own provider first. A warm one never waits. isCold is only asked if another build is running,
// since that takes the go command half a second.
func (b Builder) takeTurn(ctx context.Context, isCold func(context.Context) bool) (end func(), err error) {
	turn := b.Dir.LockFile("compile")
	ahead := b.buildsAhead()
	if len(ahead) == 0 {
		if end, isFree := files.TryLock(turn); isFree {
			return end, nil
		}
	}
	if !isCold(ctx) {
		return func() {}, ctx.Err()
	}
	fmt.Fprintf(b.Log, "%s waits for the other builds, which compile many of the same packages.\n", b.Provider.Name)
	for _, name := range ahead {
		unlock, err := files.Lock(ctx, b.Dir.BuildLock(name), "the build of "+name)
		if err != nil {
			return nil, err
		}
		unlock()
	}
	return files.Lock(ctx, turn, "another provider's build")
}

// buildsAhead returns the providers that come before this one and are being built.
func (b Builder) buildsAhead() (names []string) {
	isBuilt := func(name string) bool {
		_, err := os.Stat(b.Dir.BuiltWithFile(name))
		return err == nil
	}
	deadline := time.Now().Add(startGrace)
	for i := range b.Others {
		other := &b.Others[i]
		if other.Build == nil || b.rank(other) >= b.rank(b.Provider) {
			continue
		}
		lock := b.Dir.BuildLock(other.Name)
		for !isBuilt(b.Provider.Name) && !isBuilt(other.Name) && !files.IsLocked(lock) && time.Now().Before(deadline) {
			time.Sleep(startGrace / 30)
		}
		if files.IsLocked(lock) {
			names = append(names, other.Name)
		}
	}
	return names
}

// rank orders providers: those of the working directory, those of other repos, and then Cluster API's own.
func (b Builder) rank(p *plan.Provider) int {
	switch {
	case p.Module == nil && files.IsWithin(p.Context, string(b.Dir)):
		return 0
	case p.Module == nil && p.CAPIVersion != "":
		return 1
	}
	return 2
}

// isCold reports whether the build would compile a package that is not the user's own. If the go command cannot tell,
// the build will say why at once.
func (b Builder) isCold(ctx context.Context) bool {
	for _, dir := range StalePackages(ctx, b.goCommand(slices.Concat([]string{"build"}, b.flags(), []string{"."})...)) {
		holdsIt := func(module string) bool { return files.IsWithin(dir, module) }
		if isVendored(dir) || !slices.ContainsFunc(b.Provider.Build.Modules, holdsIt) {
			return true
		}
	}
	return false
}
