package exercise

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pkg/errors"
	"golang.org/x/sync/errgroup"

	"github.com/tilt-prepare/tilt-prepare/internal/inspect"
	"github.com/tilt-prepare/tilt-prepare/internal/inspect/why"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
)

// reference is what the first life came to, with no fault injected.
type reference struct {
	shape facts
	// ready counts the ready objects by their kinds.
	ready         map[string]int
	isProvisioned bool
	// resources counts the lines that the inventory had gained, and creations the objects that the providers had made.
	resources, creations int
}

// create applies the objects, and takes what they come to as the reference.
func (r *run) create(ctx context.Context) (string, error) {
	r.doing("applied the objects")
	if err := r.beginLife(ctx, nil); err != nil {
		return "", err
	}
	afterCommand, stop := r.startAfterCommand(ctx)
	defer stop()
	_, _, err := r.await(ctx, func(now *snapshot) []problem { return slices.Concat(r.findUnhealthy(now), afterCommand()) })
	if err != nil {
		return "", err
	}
	now, err := r.rest(ctx)
	if err != nil {
		return "", err
	}

	checked, err := inspect.Check(ctx, r.session)
	if err != nil {
		return "", err
	}
	r.addChecked(checked.Findings)
	for _, lack := range checked.NotChecked {
		r.addLack(lack)
	}
	return r.takeReference(ctx, now)
}

// findUnhealthy returns what keeps the life from being healthy.
func (r *run) findUnhealthy(now *snapshot) []problem {
	// With no control plane, the core never calls a Cluster or a Machine ready.
	hasControlPlane := slices.ContainsFunc(now.objects, func(o *manifest.Object) bool {
		_, isControlPlane := o.GetLabels()[manifest.ClusterGroup+"/control-plane"]
		return isControlPlane || o.Text("spec", "controlPlaneRef", "name")+o.Text("spec", "topology", "version") != ""
	})

	var problems []problem
	for _, o := range r.mostTellingFirst(now.objects) {
		mayBeReady := hasControlPlane || o.Group() != manifest.ClusterGroup
		if state, reason := why.StateOf(o, r.session.Secrets); state == why.NotReady && mayBeReady && o.Ref().IsCustom() {
			problems = append(problems, problem{object: o.Ref(), text: fmt.Sprintf("%s is not ready: %s", o.Ref(), reason)})
		}
	}
	if r.gate != nil && len(r.life.writers()) == 0 {
		problems = append(problems, problem{text: "none of your providers has written to the objects"})
	}
	return slices.Concat(now.unprovisioned, problems)
}

// takeReference stores what the first life has come to. That need not be healthy, since machines may have no real cluster to
// join, but a Cluster must be provisioned.
func (r *run) takeReference(ctx context.Context, now *snapshot) (summary string, _ error) {
	if r.gate != nil && len(r.life.writers()) == 0 && len(r.report.Findings) == 0 {
		return "", errors.Errorf("%s wrote to none of the objects, so there is nothing to test; if its controller watches only "+
			"one namespace, pass --namespace", strings.Join(r.providers.names, " or "))
	}
	r.reference = reference{
		shape: now.shape(r.isJudged), ready: r.countReady(now), isProvisioned: len(now.unprovisioned) == 0,
		resources: len(now.outside), creations: int(r.life.creations.Load()),
	}
	if r.Inventory.Args != nil && len(now.outside) == 0 {
		r.addLack("leaks outside the cluster, since the inventory has printed nothing new")
	}

	unhealthy := r.findUnhealthy(now)
	summary = "healthy, with " + r.census(now)
	if len(unhealthy) == 0 {
		return summary, nil
	}
	summary = "at rest, with " + r.census(now)
	if len(r.life.clusters()) > 0 && r.reference.isProvisioned {
		r.addLack("what would follow if all became ready: " + unhealthy[0].text)
		return summary, nil
	}

	stuck := expectation{
		text: "the objects become ready, or their Cluster provisioned",
		fix:  "apply them by hand, and ask `tilt-prepare why`. If your cloud only needs more time, pass a longer --timeout",
	}
	return summary, r.addFinding(ctx, stuck, slices.Concat(unhealthy[len(now.unprovisioned):], now.unprovisioned))
}

func (r *run) census(now *snapshot) string {
	if r.Inventory.Args == nil {
		return count(len(now.objects), "object", "objects")
	}
	return count(len(now.objects), "object", "objects") + " and " + count(len(now.outside), "outside resource", "outside resources")
}

func (r *run) countReady(now *snapshot) map[string]int {
	ready := map[string]int{}
	for _, o := range now.objects {
		if state, _ := why.StateOf(o, r.session.Secrets); state == why.Ready && o.Ref().IsCustom() {
			ready[o.GetKind()]++
		}
	}
	return ready
}

// findShortfalls returns what a later life lacks of the reference. It may have more objects, since a controller whose write
// was refused may leave spares.
func (r *run) findShortfalls(now *snapshot) (problems []problem) {
	add := func(kind, text string) {
		found := problem{text: text}
		for _, o := range r.mostTellingFirst(now.objects) {
			if state, _ := why.StateOf(o, r.session.Secrets); o.GetKind() == kind && (state != why.Ready || found.object.Kind == "") {
				found.object = o.Ref()
			}
		}
		problems = append(problems, found)
	}

	shape, ready := now.shape(r.isJudged), r.countReady(now)
	for _, each := range r.reference.shape.without(shape) {
		having := strings.TrimSuffix(" with "+each.path, " with ")
		add(each.object.Kind, fmt.Sprintf("there are %d of %s%s, and without faults there were %d", shape[each], each.object.Kind, having, r.reference.shape[each]))
	}
	for _, kind := range slices.Sorted(maps.Keys(r.reference.ready)) {
		if ready[kind] < r.reference.ready[kind] {
			add(kind, fmt.Sprintf("%d of %s are ready, and without faults %d were", ready[kind], kind, r.reference.ready[kind]))
		}
	}
	if len(now.outside) < r.reference.resources {
		add("", fmt.Sprintf("there are %d outside resources, and without faults there were %d", len(now.outside), r.reference.resources))
	}
	if r.reference.isProvisioned {
		problems = append(problems, now.unprovisioned...)
	}
	return problems
}

// nudgeStep looks for a missed watch in a life that seems to be done.
func (r *run) nudgeStep(ctx context.Context) (string, error) {
	r.doing("annotated each object")
	before, err := r.rest(ctx)
	if err == nil {
		_, _, err = r.nudge(ctx, before)
	}
	return "", err
}

// restart replaces the controllers' processes, and expects that to change nothing.
func (r *run) restart(ctx context.Context) (string, error) {
	names := strings.Join(r.restartable(), ", ")
	r.doing("restarted " + names)
	before, err := r.look(ctx, true)
	if err != nil {
		return "", err
	}

	// All go at once. A new process would otherwise connect to an old one, and notice the loss of that only during a later step.
	var restarts errgroup.Group
	for _, name := range r.restartable() {
		restarts.Go(func() error { return r.restartController(ctx, name) })
	}
	if err := restarts.Wait(); err != nil {
		return "", err
	}
	if err := awaitLoop(ctx, r.session); err != nil {
		return "", err
	}
	if _, err := r.rest(ctx); err != nil {
		return "", err
	}

	_, err = r.expect(ctx, expectation{
		text: "no object or outside resource comes, goes or changes",
		fix:  "keep no state in memory, and look for a resource before creating it",
		problems: func(now *snapshot) []problem {
			problems := r.changes(before, now)
			for _, o := range now.objects {
				if old := before.find(o.Ref()); old != nil && old.GetUID() != o.GetUID() && r.isJudged(o.Ref()) {
					problems = append(problems, problem{object: o.Ref(), text: fmt.Sprintf("%s has been deleted and created again", o.Ref())})
				}
			}
			return problems
		},
	})
	return names, err
}

// delete ends the first life.
func (r *run) delete(ctx context.Context) (string, error) {
	r.doing("deleted " + r.whatIsDeleted())
	return "", r.endLife(ctx)
}

func (r *run) whatIsDeleted() string {
	if len(r.life.clusters()) == 0 {
		return "the objects"
	}
	return "the Cluster, and then the other objects"
}
