package why

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/status"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// pausedAnnotation keeps all controllers off an object.
const pausedAnnotation = manifest.ClusterGroup + "/paused"

// causes collects the causes, and folds those that differ only in their object.
type causes struct {
	objects []*Object
	found   []Cause
	// indexes has the place of each cause by what makes it the same as another.
	indexes map[string]int
	// isExplained is set for an object that a cause is about.
	isExplained map[*Object]bool
}

func (c *causes) add(causeType, same string, o *Object, message, fix string) {
	c.isExplained[o] = c.isExplained[o] || causeType != "controller"
	if i, isKnown := c.indexes[causeType+same]; isKnown {
		c.found[i].More++
		return
	}
	c.indexes[causeType+same] = len(c.found)
	c.found = append(c.found, Cause{Type: causeType, Object: slices.Index(c.objects, o), Finding: finding.Finding{Message: message, Cure: fix}})
}

// findCauses returns what keeps a Cluster as it is. What makes conditions out of date comes before what they say.
func (s Sources) findCauses(t *Tree, kinds providedKinds) []Cause {
	c := &causes{objects: t.objects, found: []Cause{}, indexes: map[string]int{}, isExplained: map[*Object]bool{}}
	c.addControllers(kinds, s.Loop)

	// Of the objects that are being deleted, the one that has taken longest is the likeliest to be stuck.
	ordered := slices.SortedStableFunc(slices.Values(t.objects), func(a, b *Object) int { return a.Deleted.Compare(b.Deleted) })
	for _, add := range []func(*Object){c.addPaused, c.addHeld, c.addMissing, c.addNotReady} {
		for _, o := range ordered {
			add(o)
		}
	}
	return c.found
}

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

func count(is bool) int {
	if is {
		return 1
	}
	return 0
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

func (c *causes) addPaused(o *Object) {
	var spec struct{ Paused bool }
	_ = json.Unmarshal(o.body.Spec, &spec) // What is malformed counts as missing.
	if _, isPaused := o.meta.Annotations[pausedAnnotation]; isPaused {
		c.add("paused", o.Kind, o, fmt.Sprintf("%s is paused by an annotation", o), fmt.Sprintf("run `kubectl annotate %s %s-`", o.kubectlName(), pausedAnnotation))
	} else if spec.Paused {
		c.add("paused", o.Kind, o, fmt.Sprintf("%s is paused by spec.paused", o),
			fmt.Sprintf("run `kubectl patch %s --type merge -p '{\"spec\":{\"paused\":false}}'`", o.kubectlName()))
	}
}

// addHeld adds an object that is being deleted, and waits for no other to go.
func (c *causes) addHeld(o *Object) {
	if o.State != Deleting || o.hasBelow(Deleting) {
		return
	}

	var finalizers []string
	for _, name := range o.Finalizers {
		if i := slices.IndexFunc(o.Writers, func(w Writer) bool { return slices.Contains(w.finalizers, name) }); i >= 0 {
			name += " (set by " + o.Writers[i].Name() + ")"
		}
		finalizers = append(finalizers, name)
	}
	message := fmt.Sprintf("%s was deleted %s ago, and is held by the finalizer %s", o, age(o.Deleted), strings.Join(finalizers, " and "))
	fix := fmt.Sprintf("its controller should remove it; if none will, `kubectl edit %s` does, and leaves behind what it guards", o.kubectlName())
	c.add("finalizer", o.Kind+fmt.Sprint(o.Finalizers), o, strings.TrimSuffix(message+": "+o.Reason, ": "), fix)
}

// addMissing adds an object that does not exist, if something waits for it. A Cluster that is being deleted loses its
// objects one by one, and an old MachineSet outlives its template.
func (c *causes) addMissing(o *Object) {
	root := c.objects[0]
	isAllReady := root.State == Ready && !root.hasBelow(NotReady)
	if o.State != Missing || root.State == Deleting || isAllReady {
		return
	}
	fix := "create it, or correct the reference"
	if o.resource == "" {
		fix = fmt.Sprintf("the cluster has no such kind in %s; enable the provider that has it", o.ref.Group())
	}

	for _, by := range o.referrers {
		if by.State == NotReady || by.State == "" {
			c.add("missing", o.ref.Key(), by.Object, fmt.Sprintf("%s does not exist, and %s names it in %s", o.ref, by.Object, by.field), fix)
		}
	}
}

// addNotReady adds an object that is not ready while all below it are.
func (c *causes) addNotReady(o *Object) {
	if o.State != NotReady || c.isExplained[o] || o.hasBelow(NotReady) || o.hasBelow(Deleting) || c.objects[0].State == Deleting {
		return
	}
	fix := ""
	if o.Reason == noStatus {
		fix = "see that the controller for this kind runs, and watches the namespace " + o.Namespace
	}
	c.add("not-ready", o.Kind+strings.ReplaceAll(o.Reason, o.Name, ""), o, fmt.Sprintf("%s is not ready: %s", o, o.Reason), fix)
}

// hasBelow reports whether any object below this one is in a state.
func (o *Object) hasBelow(state string) bool {
	return slices.ContainsFunc(o.children, func(child *Object) bool { return child.State == state || child.hasBelow(state) })
}

func age(since time.Time) string { return duration.HumanDuration(time.Since(since)) }
