package pod

import (
	"context"
	"errors"
	"os"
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

func TestOnlyANewBinaryAfterAFailureAsksForAnApply(t *testing.T) {
	failure := errors.New("it failed")
	for name, test := range map[string]struct {
		outcome       error
		during, after string
		want          bool
	}{
		"a save after a failure":  {failure, "old", "new", true},
		"a save during a failure": {failure, "new", "", true},
		"the same binary":         {failure, "old", "old", false},
		"a save after a success":  {nil, "old", "new", false},
		"a save during a success": {nil, "new", "", false},
	} {
		t.Run(name, func(t *testing.T) {
			r := testRunner(t)
			build := func(binary string) {
				fixture.Write(t, r.dir().ImageBinary("a"), binary)
				fixture.Check(t, r.redeployAfterFailure())
			}
			build("old")
			err := r.recordFailure(context.Background(), func() error {
				build(test.during)
				return test.outcome
			})
			fixture.Equal(t, errors.Is(err, test.outcome), true)
			if test.after != "" {
				build(test.after)
			}
			_, err = os.Stat(r.dir().RedeployFile("a"))
			fixture.Equal(t, err == nil, test.want)
		})
	}
}

func TestNoImageIsAppliedAheadOfItsBinary(t *testing.T) {
	r := testRunner(t)
	fixture.Write(t, r.dir().ImageBinary("a"), "binary")
	fixture.Write(t, r.dir().BuiltWithFile("a"), "other settings")
	_, err := r.Apply(context.Background(), nil)
	fixture.Fails(t, err, "lacks a binary of a with these settings")
}
