package prepare

import (
	"context"
	"slices"

	"github.com/tilt-prepare/tilt-prepare/internal/prepare/cache"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/catalog"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/plan"
	"github.com/tilt-prepare/tilt-prepare/provider"
)

// variable returns the value of a ${VARIABLE} in manifests. Unless the user says otherwise, the core's feature gates are
// on for what needs them: ClusterClasses for the docker provider's templates, with a core from its module and on an
// embedded cluster, and both those and the Runtime SDK for a runtime extension.
func (p *Project) variable(name string) (string, bool) {
	value, found := p.Settings.Variable(name)
	hasClasses := func(d catalog.Definition) bool { return d.Module != nil || d.HasBuiltInTemplates() }
	wantsTopology := func() bool {
		return p.hasExtension || p.embedded() || slices.ContainsFunc(p.Catalog.Enabled, hasClasses)
	}
	switch {
	case found:
	case name == "EXP_RUNTIME_SDK" && p.hasExtension,
		name == "CLUSTER_TOPOLOGY" && wantsTopology():
		return "true", true
	}
	return value, found
}

// extensionFile keeps hasExtension for the next run.
func (p *Project) extensionFile() string { return p.Dir.Join("has-extension.json") }

// renderWithGates renders all, and returns the plan too. A provider's type may show only in its manifests, so the last
// run's answer is tried first, and the core is rendered again if that was wrong.
func (p *Project) renderWithGates(ctx context.Context, store cache.Store, addons []plan.Addon) (outcomes, *plan.Plan, error) {
	isExtension := func(each plan.Provider) bool { return each.Type == provider.RuntimeExtension }
	files.ReadJSON(p.extensionFile(), &p.hasExtension)

	for isFirst := true; ; isFirst = false {
		done, err := p.renderAll(ctx, store, addons)
		if err != nil {
			return done, nil, err
		}

		// A mistake in an extension's manifests should not restart the core.
		result := p.assemble(done, addons)
		mayStillHave := p.hasExtension && slices.ContainsFunc(result.Providers, isIncomplete)
		has := slices.ContainsFunc(result.Providers, isExtension) || mayStillHave
		if has == p.hasExtension || !isFirst {
			return done, result, nil
		}
		p.hasExtension = has
	}
}
