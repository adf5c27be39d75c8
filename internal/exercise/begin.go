package exercise

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/pkg/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/deploy"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/template"
	"github.com/tilt-prepare/tilt-prepare/internal/template/templatevars"
)

// chooseNamespace gives the run a new namespace, unless the user has named one. In its own, no name can be taken.
func (r *run) chooseNamespace() error {
	if err := r.session.NeedSettings(); err != nil {
		return err
	}
	namespace, _ := templatevars.New(r.Template, r.session.Settings, r.Inputs).FromUser(templatevars.Namespace)
	r.Inputs[templatevars.Namespace] = cmp.Or(namespace, template.FreshName("exercise"))
	return nil
}

// draftLife renders the objects of a new life, and changes nothing in the cluster.
func (r *run) draftLife(ctx context.Context) (err error) {
	s, l := r.session, (&life{ID: template.FreshName(cmp.Or(r.Template.Flavor, "life"))}).init()
	inputs := maps.Clone(r.Inputs)
	inputs[templatevars.ClusterName] = cmp.Or(inputs[templatevars.ClusterName], l.ID)
	values := templatevars.New(r.Template, s.Settings, inputs)
	if r.IsFile {
		values.Before, values.After = nil, nil
	}

	l.rendered, err = template.Render(r.Template, values, s.Secrets)
	if err != nil {
		return err
	}
	l.class, err = l.rendered.MissingClass(ctx, r.client, s.Plan, s.Secrets)
	if err != nil {
		return err
	}
	for _, each := range l.templates() {
		for _, o := range each.InOrder() {
			o.SetNamespace(cmp.Or(o.GetNamespace(), each.Namespace()))
			l.objects, l.Applied = append(l.objects, o), append(l.Applied, o.Ref())
		}
	}
	r.life = l
	return nil
}

// templates returns the life's templates, in the order in which they are applied.
func (l *life) templates() []*template.Rendered {
	if l.class == nil {
		return []*template.Rendered{l.rendered}
	}
	return []*template.Rendered{l.class, l.rendered}
}

// beginLife creates the objects of the life that was drafted, with a rule in force from the start.
func (r *run) beginLife(ctx context.Context, rule rule) error {
	l := r.life
	r.session.Secrets.Publish(ctx) // A controller may print what was typed for this template.
	if err := r.placeObjects(ctx); err != nil {
		return err
	}
	for _, each := range l.templates() {
		r.clock.waitFor("the before command has not ended")
		if err := each.RunBefore(ctx, r.client, r.session.Plan); err != nil {
			return err
		}
	}
	if err := r.meetStrangers(ctx); err != nil {
		return err
	}
	if err := r.startInventory(ctx); err != nil {
		return err
	}
	if err := r.openGate(ctx); err != nil {
		return err
	}

	if err := r.journal.add(l); err != nil {
		return err
	}
	l.setRule(rule)
	if r.gate != nil {
		r.gate.life.Store(l)
	}
	r.clock.waitFor("")
	for _, o := range l.objects {
		o.SetAnnotation(lifeAnnotation, l.ID)
		created, err := r.client.ApplyOver(ctx, o, "")
		if err != nil {
			return errors.Wrap(err, r.Template.File)
		}
		l.claims(o.Ref(), created)
	}
	return nil
}

// placeObjects makes the namespaces and the CRDs that the life needs. Those are no part of it, and a CRD is never deleted.
func (r *run) placeObjects(ctx context.Context) error {
	l := r.life
	var rest []*manifest.Object
	for _, o := range l.objects {
		isServed, err := r.client.Serves(ctx, o.Ref())
		if err != nil {
			return err
		}
		if !isServed {
			message := fmt.Sprintf("the cluster does not serve %s in %s", o.GetKind(), o.GetAPIVersion())
			return finding.New(finding.Position{File: r.Template.File}, message, "correct the kind, or enable the provider that has its CRD")
		}
		if err := r.client.Place(ctx, o, ""); err != nil {
			return err
		}

		switch {
		case o.Ref().IsCRD():
			err, r.kinds = deploy.CreateIfMissing(ctx, r.client, o), nil
		case o.Ref().IsNamespace():
			err = r.ensureNamespace(ctx, o)
		default:
			rest = append(rest, o)
		}
		if err != nil {
			return err
		}
	}

	l.objects = rest
	for _, name := range l.namespaces() {
		if err := r.ensureNamespace(ctx, manifest.CoreRef("Namespace", "", name).Empty()); err != nil {
			return err
		}
	}
	l.ownNamespaces = slices.Clone(r.journal.Namespaces)
	return nil
}

// namespaces returns those of the life's objects, and the run's.
func (l *life) namespaces() []string {
	names := []string{l.rendered.Namespace()}
	for _, o := range l.objects {
		names = append(names, cmp.Or(o.GetNamespace(), names[0]))
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

func (r *run) ensureNamespace(ctx context.Context, namespace *manifest.Object) error {
	if exists, err := deploy.AwaitNamespace(ctx, r.client, namespace.GetName()); exists || err != nil {
		return err
	}
	r.journal.Namespaces = append(r.journal.Namespaces, namespace.GetName())
	if err := r.journal.save(); err != nil {
		return err
	}
	_, err := r.client.ApplyOver(ctx, namespace, "")
	return err
}

// meetStrangers notes the objects that are there already, and fails if the life would take one of them over.
func (r *run) meetStrangers(ctx context.Context) error {
	l := r.life
	listing, err := r.list(ctx, true)
	if err != nil {
		return err
	}
	l.Strangers, l.Applied = map[types.UID]bool{}, nil
	existing := map[string]bool{}
	for ref, meta := range listing.Objects {
		l.Strangers[meta.UID], existing[ref.Key()] = true, true
	}

	// Nothing in a namespace can own an object that has none, such as a cloud's identity, so that is safe to share.
	l.objects = slices.DeleteFunc(l.objects, func(o *manifest.Object) bool {
		isShared := o.GetNamespace() == "" && existing[o.Ref().Key()]
		if isShared {
			r.addLack(fmt.Sprintf("%s, which was there already and is used as it is", o.Ref()))
		}
		return isShared
	})
	for _, o := range l.objects {
		l.Applied = append(l.Applied, o.Ref())
	}
	if len(l.Applied) == 0 {
		return finding.New(finding.Position{File: r.Template.File}, "this has no object that is not in the cluster already", "add some, or give them other names")
	}

	for ref, meta := range listing.Objects {
		isLabelled := l.hasCluster(ref.Namespace, meta.Labels[manifest.ClusterLabel])
		if l.hasApplied(ref) || isLabelled || slices.ContainsFunc(l.objects, func(o *manifest.Object) bool { return wouldDelete(o, ref) }) {
			message := fmt.Sprintf("%s exists and would become part of this run, so nothing was applied", ref)
			return finding.New(finding.Position{File: r.Template.File}, message, "use another namespace or other names")
		}
	}
	return nil
}

// wouldDelete reports whether the core deletes an object along with a Cluster or a Machine that refers to it.
func wouldDelete(o *manifest.Object, part manifest.Ref) bool {
	isTemplate := strings.HasSuffix(part.Kind, "Template")
	return o.Group() == manifest.ClusterGroup && !isTemplate && part.IsCustom() && refersTo(o, part)
}

// refersTo reports whether an object's spec has the kind and the name of another in its namespace.
func refersTo(o *manifest.Object, other manifest.Ref) bool {
	if other.Namespace != "" && other.Namespace != o.GetNamespace() {
		return false
	}
	fields := manifest.Flatten(o.Object)
	for path, value := range fields {
		at, isName := strings.CutSuffix(path, ".name")
		if isName && strings.HasPrefix(at, "spec.") && value == strconv.Quote(other.Name) && fields[at+".kind"] == strconv.Quote(other.Kind) {
			return true
		}
	}
	return false
}

// startInventory gives the life its inventory, which gets the variables that a template's commands do.
func (r *run) startInventory(ctx context.Context) error {
	if r.Inventory.Args == nil {
		return nil
	}
	env, release, err := r.life.rendered.Environment(r.client, r.session.Plan, "")
	if err != nil {
		return err
	}
	cmd := r.Inventory
	cmd.Env, r.life.release = env, release

	r.clock.waitFor("the inventory has not ended")
	r.life.inventory, err = newInventory(ctx, cmd)
	return err
}

// startAfterCommand runs the template's after command, without which its machines may never become healthy. It returns a
// function that names that as a problem until it has ended, and one that stops it.
func (r *run) startAfterCommand(ctx context.Context) (pending func() []problem, stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	rendered, ended := r.life.rendered, make(chan struct{})
	go func() {
		defer close(ended)
		if err := rendered.RunAfter(ctx, r.client, r.session.Plan); err != nil && ctx.Err() == nil {
			r.clock.stop(errors.Wrap(errors.Cause(err), "the after command has failed"))
		}
	}()

	pending = func() []problem {
		select {
		case <-ended:
			return nil
		default:
			return []problem{{text: "the after command has not ended"}}
		}
	}
	return pending, func() {
		cancel()
		<-ended
	}
}
