package template

import (
	"cmp"
	"context"
	"fmt"
	"maps"

	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/model/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/model/templatevars"
	"github.com/tilt-prepare/tilt-prepare/internal/run/deploy"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/redact"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// ApplyMissingClass applies the ClusterClass that the template's Cluster names, if the cluster lacks it and one of
// the plan's templates is named after it. A Cluster without its class would wait for ever.
func (r *Rendered) ApplyMissingClass(
	ctx context.Context, client *kube.Client, p *plan.Plan, secrets *redact.Secrets,
) error {
	ref, hasClass := r.class()
	if !hasClass {
		return nil
	}
	if live, err := client.Metadata(ctx, ref); live != nil && live.DeletionTimestamp != nil {
		return r.beingDeleted(ref, live)
	} else if live != nil || err != nil {
		return err
	}

	// If several providers have a class of that name, that of the template's own provider is taken.
	var found *plan.Template
	for i, t := range p.Templates {
		if t.ClusterClass && t.Flavor == ref.Name && (found == nil || t.Provider == r.Provider) {
			found = &p.Templates[i]
		}
	}

	var class *Rendered
	err := fmt.Errorf("no provider has a clusterclass-%s.yaml", ref.Name)
	if found != nil {
		inputs := maps.Clone(r.values.Given)
		inputs[templatevars.Namespace] = ref.Namespace
		class, err = Render(*found, templatevars.New(*found, r.values.Settings, inputs), secrets)
	}
	if err != nil {
		fmt.Fprintf(client.Log, "Warning: the Cluster will wait until you apply %s: %v\n", ref, err)
		return nil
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

// dryRunWith makes the dry runs of the template and of its missing class, as far as they can pass without that class.
// It makes none if a before command has yet to run, which may create what the objects need.
func (r *Rendered) dryRunWith(ctx context.Context, client *kube.Client, p *plan.Plan, class *Rendered) error {
	if len(r.values.Before)+len(class.values.Before) > 0 {
		return nil
	}

	batch := deploy.Batch{Client: client, Record: &deploy.Record{}}
	for _, template := range []*Rendered{class, r} {
		for _, o := range template.inOrder() {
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
