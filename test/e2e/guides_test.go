//go:build e2e

package e2e

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/test/internal/harness"
)

func readGuide(t *testing.T, name string) []harness.Exchange {
	page := fixture.Read(t, filepath.Join(harness.Checkout(), "docs", "guides", name))
	fixture.Contains(t, page, "<!-- tested -->", "```console")
	return harness.ReadGuide(page)
}

// followGuide runs a guide in a copy of the example, which the tutorial's first commands make in a clone of this repo.
func followGuide(t *testing.T, name string) {
	p := harness.New(t).WithOwnCluster()
	p.Dir = p.Path("tilt-prepare")
	p.WithExamples()

	guide, tutorial := readGuide(t, name), readGuide(t, "tutorial.md")
	if guide[0].Command != tutorial[0].Command {
		start := slices.IndexFunc(tutorial, func(each harness.Exchange) bool { return strings.HasPrefix(each.Command, "tilt-prepare up") })
		guide = slices.Concat(tutorial[:start], guide)
	}
	p.Follow(guide)
}

func TestTheTutorial(t *testing.T)                { followGuide(t, "tutorial.md") }
func TestTheGuideToANewProvider(t *testing.T)     { followGuide(t, "new-provider.md") }
func TestTheGuideToANewAPIVersion(t *testing.T)   { followGuide(t, "api-version.md") }
func TestTheGuideToExercise(t *testing.T)         { followGuide(t, "exercise.md") }
func TestTheGuideToAStuckCluster(t *testing.T)    { followGuide(t, "stuck-cluster.md") }
func TestTheGuideToCoverage(t *testing.T)         { followGuide(t, "coverage.md") }
func TestTheGuideToSavingTheCluster(t *testing.T) { followGuide(t, "save-cluster.md") }
