package why

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/status"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// providedKinds says which provider has which CRD.
type providedKinds struct {
	providerOf map[string]*plan.Provider
	// areAll is set if no controller runs for any other kind.
	areAll bool
}

func kindsOf(p *plan.Plan) providedKinds {
	kinds := providedKinds{providerOf: map[string]*plan.Provider{}, areAll: p.Cluster.Embedded}
	for i, provider := range p.Providers {
		names, err := manifest.CRDNames(provider.Files...)
		kinds.areAll = kinds.areAll && err == nil && len(provider.Files) > 0
		for _, name := range names {
			kinds.providerOf[name] = &p.Providers[i]
		}
	}
	return kinds
}

// addControllers adds the providers that should reconcile an object of the tree and do not run.
func (c *causes) addControllers(kinds providedKinds, report status.Report) {
	// The object that shows it best is one that waits for the controller.
	waiting := slices.DeleteFunc(slices.Clone(c.objects), func(o *Object) bool { return !o.needsController() })
	slices.SortStableFunc(waiting, func(a, b *Object) int { return count(a.State == Ready) - count(b.State == Ready) })
	isTold := map[string]bool{}
	for _, o := range waiting {
		provider := kinds.providerOf[o.resource+"."+o.ref.Group()]
		var same, message, fix string
		switch {
		case provider != nil:
			same = provider.Name
			message, fix = outage(provider, report, o.Kind)
		case kinds.areAll:
			same = o.ref.Group()
			message, fix = fmt.Sprintf("no enabled provider has the kind %s, so no controller runs for it", o.Kind), "add its provider to enable_providers"
		}

		if message != "" && !isTold[same] && !isTold[message] {
			isTold[same], isTold[message] = true, true
			c.add("controller", same, o, message, fix)
		}
	}
}

// outage says why a provider's controller does no work, or returns "". During a build the old process goes on.
func outage(provider *plan.Provider, report status.Report, kind string) (message, fix string) {
	if report.State == loop.Stopped && provider.OnHost() {
		return "the loop is stopped, so no controller is running", "start it with `tilt-prepare up`"
	}
	i := slices.IndexFunc(report.Providers, func(each status.Provider) bool { return each.Name == provider.Name })
	if i < 0 {
		return "", ""
	}

	controller := fmt.Sprintf("%s, the controller of %s,", provider.Name, kind)
	first, _, _ := strings.Cut(report.Providers[i].Message, "\n")
	switch report.Providers[i].State {
	case loop.Paused:
		return controller + " is paused in a debugger", "let it continue"
	case loop.Starting:
		return strings.TrimSuffix(controller+" is still starting: "+first, ": "), "wait for it with `tilt-prepare status --wait`"
	case loop.Failed:
		return strings.TrimSuffix(controller+" is not running: "+first, ": "), "`tilt-prepare status` says more"
	}
	return "", ""
}
