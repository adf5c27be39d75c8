package build

import (
	"context"
	"io"
	"testing"
	"time"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// ownAndCore returns the builders of a working directory's own provider, and of the core from the module.
func ownAndCore(t *testing.T) (own, core Builder) {
	dir := fixture.Dir(t)
	all := []plan.Provider{
		{Manifests: plan.Manifests{Name: "core"}, Build: &plan.Build{}, Module: &plan.Module{}},
		{Manifests: plan.Manifests{Name: "own"}, Build: &plan.Build{}, Context: dir},
	}
	core = Builder{Dir: workdir.Dir(dir), Provider: &all[0], Others: all, Log: io.Discard}
	own = core
	own.Provider = &all[1]
	return own, core
}

// tryTurn returns the error of a build that gives up waiting for its turn.
func tryTurn(t *testing.T, b Builder, isCold bool) error {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	end, err := b.takeTurn(ctx, func(context.Context) bool {
		if isCold {
			time.AfterFunc(100*time.Millisecond, cancel)
		}
		return isCold
	})
	if err == nil {
		end()
	}
	return err
}

func TestColdBuildsTakeTurnsAndWarmOnesDoNot(t *testing.T) {
	own, core := ownAndCore(t)
	end, err := core.takeTurn(t.Context(), nil)
	fixture.Check(t, err)
	fixture.Fails(t, tryTurn(t, own, true), "waiting for another provider's build")
	fixture.Check(t, tryTurn(t, own, false))
	end()
	fixture.Check(t, tryTurn(t, own, true))
}

func TestTheUsersOwnProviderGoesFirst(t *testing.T) {
	own, core := ownAndCore(t)
	for _, name := range []string{"own", "core"} {
		unlock, err := files.Lock(t.Context(), own.Dir.BuildLock(name), "")
		fixture.Check(t, err)
		defer unlock()
	}
	fixture.Fails(t, tryTurn(t, core, true), "waiting for the build of own")
	fixture.Check(t, tryTurn(t, own, true))
}

func TestOnlyADependencyThatMustBeCompiledMakesABuildCold(t *testing.T) {
	dir := fixture.Dir(t, `
-- a/go.mod --
module a
require library v0.0.0
replace library => ../library
-- a/main.go --
package main
import "library"
func main() { print(library.One) }
-- library/go.mod --
module library
-- library/one.go --
package library
var One = 1
`)
	builder := program(dir + "/a")
	fixture.Equal(t, builder.isCold(t.Context()), true)
	build(t, builder)
	fixture.Replace(t, dir+"/a/main.go", "print", "println")
	fixture.Equal(t, builder.isCold(t.Context()), false)
}
