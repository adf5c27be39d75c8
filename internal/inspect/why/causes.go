package why

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/kballard/go-shellquote"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
)

const (
	// pausedAnnotation keeps all controllers off an object.
	pausedAnnotation = manifest.ClusterGroup + "/paused"
	// managedByAnnotation has a provider leave its object to another system.
	managedByAnnotation = manifest.ClusterGroup + "/managed-by"
)

// causes collects the causes, and folds those that differ only in their object.
type causes struct {
	objects []*Object
	found   []Cause
	// indexes has the place of each cause by what makes it the same as another.
	indexes map[string]int
	// isExplained is set for an object that a cause is about.
	isExplained map[*Object]bool
	// takesWaiters is set once it is clear that there is no other cause.
	takesWaiters bool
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

	// What fails below may make the objects above it fail.
	failsBelow := map[*Object]bool{}
	for _, o := range ordered {
		failsBelow[o] = o.hasFailureBelow()
	}
	slices.SortStableFunc(ordered, func(a, b *Object) int { return count(failsBelow[a]) - count(failsBelow[b]) })

	for _, add := range []func(*Object){c.addPaused, c.addGap, c.addMissing, c.addFailure, c.addHeld, c.addTopology, c.addNotReady, c.addHiddenFailure} {
		for _, o := range ordered {
			add(o)
		}
	}

	// If all objects only wait, what they wait for is often a workload cluster that the core does not reach.
	if len(c.found) == 0 {
		c.takesWaiters = true
		c.addFailure(t.objects[0])
		for _, o := range ordered {
			c.addNotReady(o)
		}
	}
	return c.found
}

func count(is bool) int {
	if is {
		return 1
	}
	return 0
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

// isBesideThePoint reports whether an object only waits for its turn in a Cluster that is being deleted.
func (c *causes) isBesideThePoint(o *Object) bool {
	return c.objects[0].State == Deleting && o.State != Deleting
}

// addGap adds an object in which the core waits for something. Its controller's error may be why that is missing.
func (c *causes) addGap(o *Object) {
	if o.gap != nil && !c.isBesideThePoint(o) {
		c.addFailure(o)
		c.add("contract", o.Kind+o.gap.Lack, o, fmt.Sprintf("%s %s", o, o.gap.Lack), o.gap.Fix)
	}
}

// addFailure adds the lasting error of an object that holds its Cluster up. A write that is refused shows as one. Nothing
// waits for a template, whatever its controller says of it.
func (c *causes) addFailure(o *Object) {
	isNeededClass := o.ref.Is(manifest.ClusterGroup, "ClusterClass") && c.objects[0].State == NotReady
	if o.State == NotReady || o.State == Deleting || isNeededClass {
		c.addLastingError(o)
	}
}

// addHiddenFailure adds the lasting error of an object that is ready. Its status may be from before the error.
func (c *causes) addHiddenFailure(o *Object) {
	if o.State == Ready {
		c.addLastingError(o)
	}
}

func (c *causes) addLastingError(o *Object) {
	f := o.lastingFailure(c.takesWaiters && o.State == NotReady)
	if f == nil || c.isExplained[o] || c.isBesideThePoint(o) {
		return
	}
	message := fmt.Sprintf("%s keeps failing on %s: %s", f.provider, o, f.lastText)
	fix := fmt.Sprintf("it has failed %d times in %s; `%s` shows each failure", f.Count, age(f.First),
		shellquote.Join("tilt-prepare", "logs", f.provider, "--errors", "--cluster-name", c.objects[0].Name, "--namespace", c.objects[0].Namespace))
	c.add("error", o.Kind+strings.ReplaceAll(f.lastText, o.Name, ""), o, message, fix)
}

// addTopology adds a Cluster whose topology fails or is held by a lifecycle hook. The objects below it wait for that.
func (c *causes) addTopology(o *Object) {
	for _, each := range o.Conditions {
		isHeld := strings.HasSuffix(each.Reason, "Failed") || strings.Contains(strings.ToLower(each.Message), "hook")
		if each.Type == topologyCondition && each.IsUnhealthy && isHeld && !c.isExplained[o] && o.State != Deleting {
			c.add("not-ready", topologyCondition, o, fmt.Sprintf("%s is not ready: %s", o, each), "")
		}
	}
}

// waitsForAnother matches the reasons and messages with which an object waits for an earlier step of its Cluster.
var waitsForAnother = regexp.MustCompile(`(?i)waiting ?for ?(the )?(cluster ?)?(infrastructure|bootstrap ?data|control ?plane|status\.)|preflight check failed`)

// addNotReady adds an object that is not ready while all below it are.
func (c *causes) addNotReady(o *Object) {
	if o.State != NotReady || c.isExplained[o] || o.hasBelow(NotReady) || o.hasBelow(Deleting) || c.objects[0].State == Deleting {
		return
	}
	if first, _, _ := strings.Cut(o.Reason, ";"); waitsForAnother.MatchString(first) && !c.takesWaiters {
		return
	}

	reason, fix := o.Reason, ""
	if manager, isManaged := o.meta.Annotations[managedByAnnotation]; isManaged {
		reason = fmt.Sprintf("its annotation %s leaves it to an external system (%q), and %s", managedByAnnotation, manager, reason)
		fix = "that system must set its status; for the provider to do so, create the object without the annotation"
	} else if o.Reason == noStatus {
		fix = "see that the controller for this kind runs, and watches the namespace " + o.Namespace
	}
	c.add("not-ready", o.Kind+strings.ReplaceAll(reason, o.Name, ""), o, fmt.Sprintf("%s is not ready: %s", o, reason), fix)
}

func (o *Object) hasFailureBelow() bool {
	return slices.ContainsFunc(o.children, func(child *Object) bool { return child.lastingFailure(false) != nil || child.hasFailureBelow() })
}

// hasBelow reports whether any object below this one is in a state.
func (o *Object) hasBelow(state string) bool {
	return slices.ContainsFunc(o.children, func(child *Object) bool { return child.State == state || child.hasBelow(state) })
}

func age(since time.Time) string { return duration.HumanDuration(time.Since(since)) }
