package pod

import (
	"context"
	"testing"
	"time"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

func testRunner(t *testing.T) *Runner {
	provider := &plan.Provider{Manifests: plan.Manifests{Name: "a"}, Build: &plan.Build{}}
	p := &plan.Plan{Dir: t.TempDir(), Cluster: plan.Cluster{ApplyTimeout: time.Minute}}
	return &Runner{Plan: p, Provider: provider, Log: t.Output(), UnderTilt: true, Image: "image"}
}

func TestNoImageIsAppliedAheadOfItsBinary(t *testing.T) {
	r := testRunner(t)
	fixture.Write(t, r.dir().ImageBinary("a"), "binary")
	fixture.Write(t, r.dir().BuiltWithFile("a"), "other settings")
	_, err := r.Apply(context.Background(), nil)
	fixture.Fails(t, err, "lacks a binary of a with these settings")
}
