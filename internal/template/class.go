package template

import (
	"cmp"
	"context"
	"fmt"
	"maps"

	"github.com/kballard/go-shellquote"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tilt-prepare/tilt-prepare/internal/deploy"
	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/redact"
	"github.com/tilt-prepare/tilt-prepare/internal/template/templatevars"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// ApplyMissingClass applies the ClusterClass that the template's Cluster names, if the cluster lacks it or some of its
// objects, and one of the plan's templates is named after it. A Cluster without its class would wait for ever.
func (r *Rendered) ApplyMissingClass(
	ctx context.Context, client *kube.Client, p *plan.Plan, secrets *redact.Secrets,
) error {
	ref, hasClass := r.class()
	if !hasClass {
		return nil
	}
	live, err := client.Metadata(ctx, ref)
	if err != nil {
		return err
	}
	if live != nil && live.DeletionTimestamp != nil {
		return r.beingDeleted(ref, live)
	}

	class, err := r.renderClass(p, ref, secrets)
	if err != nil {
		if live == nil {
			fmt.Fprintf(client.Log, "Warning: the Cluster will wait until you apply %s: %v\n", ref, err)
		}
		return nil
	}
	if live != nil {
		if isIncomplete, err := class.compareWithLive(ctx, client, p, ref, live); !isIncomplete {
			return err
		}
	}

	// A template that will be refused must not leave its class behind.
	if err := r.checkNames(ctx, client, p); err != nil {
		return err
	}
	if err := r.dryRunWith(ctx, client, p, class); err != nil {
		return err
	}
	r.appliedClass = class
	return class.Run(ctx, client, p)
}

// MissingClass renders the ClusterClass that the template's Cluster names. It returns nil if there is no need for that.
func (r *Rendered) MissingClass(ctx context.Context, client *kube.Client, p *plan.Plan, secrets *redact.Secrets) (*Rendered, error) {
	ref, hasClass := r.class()
	if !hasClass {
		return nil, nil
	}
	if live, err := client.Metadata(ctx, ref); live != nil || err != nil {
		return nil, err
	}
	class, err := r.renderClass(p, ref, secrets)
	if err != nil {
		return nil, fmt.Errorf("the cluster has no %s, and %w", ref, err)
	}
	return class, nil
}

// renderClass renders the class template of a name. If several providers have one, that of the template's own is taken.
func (r *Rendered) renderClass(p *plan.Plan, ref manifest.Ref, secrets *redact.Secrets) (*Rendered, error) {
	var found *plan.Template
	for i, t := range p.Templates {
		isPreferred := found == nil || t.Provider == r.Provider
		if t.ClusterClass && t.Flavor == ref.Name && isPreferred {
			found = &p.Templates[i]
		}
	}
	if found == nil {
		return nil, fmt.Errorf("no provider has a clusterclass-%s.yaml", ref.Name)
	}

	inputs := maps.Clone(r.values.Given)
	inputs[templatevars.Namespace] = ref.Namespace
	return Render(*found, templatevars.New(*found, r.values.Settings, inputs), secrets)
}

// compareWithLive looks at a ClusterClass that this class template has made, and reports whether some of its objects
// have gone, as they do with their CRDs. One that is whole but out of date is only named, since applying it would roll out
// the machines of its other Clusters.
func (r *Rendered) compareWithLive(
	ctx context.Context, client *kube.Client, p *plan.Plan, ref manifest.Ref, live *metav1.ObjectMeta,
) (isIncomplete bool, err error) {
	record, err := r.record(ctx, client, p)
	if err != nil || !deploy.CreatedByAny([]deploy.Record{record}, ref, live) {
		return false, err
	}

	for _, entry := range record.Objects {
		isShipped := manifest.Any(r.Objects, func(own manifest.Ref) bool { return own.Kind == entry.Kind && own.Name == entry.Name })
		if entry.UID == "" || !isShipped {
			continue
		}
		if found, err := client.Metadata(ctx, entry.Ref); found == nil {
			return err == nil, err
		}
	}

	if record.Digest != "" && record.Digest != r.digest {
		fmt.Fprintf(client.Log, "Warning: %s has changed since %s was applied. To update the class and its Clusters, run:\n  %s\n",
			cmp.Or(r.Folder, r.File), ref, shellquote.Join("tilt-prepare", "template", "apply", r.Name, "--namespace", ref.Namespace))
	}
	return false, nil
}

// dryRunWith makes the dry runs of the template and of its missing class, as far as they can pass without that class.
// It makes none if a before command has yet to run, which may create what the objects need.
func (r *Rendered) dryRunWith(ctx context.Context, client *kube.Client, p *plan.Plan, class *Rendered) error {
	if len(r.values.Before)+len(class.values.Before) > 0 {
		return nil
	}

	batch := deploy.Batch{Client: client, Record: &deploy.Record{}}
	for _, template := range []*Rendered{class, r} {
		for _, o := range template.InOrder() {
			// The two may have different namespaces. The batch takes this off an object whose kind has none.
			o.SetNamespace(cmp.Or(o.GetNamespace(), template.values.Namespace()))
			batch.Objects = append(batch.Objects, o)
		}
	}

	ctx, cancel := kube.WithApplyTimeout(ctx, p.Cluster.ApplyTimeout)
	defer cancel()
	return batch.Check(ctx)
}

// class returns the ClusterClass that the template's Cluster names, unless the template holds that itself.
func (r *Rendered) class() (ref manifest.Ref, found bool) {
	for _, o := range r.Objects {
		if !o.Ref().IsCluster() {
			continue
		}
		var topology struct {
			ClassRef struct{ Name, Namespace string }
			// Class and ClassNamespace are the same before v1beta2.
			Class, ClassNamespace string
		}
		_ = o.Get(&topology, "spec", "topology") // The API server reports a malformed one.
		ref = manifest.Ref{
			APIVersion: o.GetAPIVersion(), Kind: "ClusterClass", Name: cmp.Or(topology.ClassRef.Name, topology.Class),
			Namespace: cmp.Or(topology.ClassRef.Namespace, topology.ClassNamespace, r.cluster().Namespace),
		}
	}
	isThatClass := func(own manifest.Ref) bool { return isClass(own) && own.Name == ref.Name }
	return ref, ref.Name != "" && !manifest.Any(r.Objects, isThatClass)
}
