package host

import (
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

func TestABuildHasTheLastGoodManifestsWhileTheyAreBroken(t *testing.T) {
	fixture.OwnState(t)
	broken := &plan.Provider{Manifests: plan.Manifests{Name: "a", Error: "a file is missing"}}
	r := &Runner{Plan: &plan.Plan{Dir: fixture.Dir(t)}, Provider: broken}
	fixture.Equal(t, r.lastGood(), broken)

	good := plan.Provider{Manifests: plan.Manifests{Name: "a", Files: []string{"a.yaml"}}, Controller: &plan.Controller{WebhookPort: 9443}}
	fixture.Check(t, r.loop().SetLoad(loop.Load{Providers: []plan.Provider{good}}, ""))
	fixture.Equal(t, r.lastGood(), &good)
	fixture.Equal(t, broken.Error, "a file is missing")
}
