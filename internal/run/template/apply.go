// Package template applies and deletes cluster templates and ClusterClasses.
package template

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tilt-prepare/tilt-prepare/internal/model/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/run/deploy"
	"github.com/tilt-prepare/tilt-prepare/internal/run/kube"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// templateLabel marks a Cluster with the template that made it.
const templateLabel = "tilt-prepare/template"

// The records of applied templates are named KIND/TEMPLATE/NAMESPACE/CLUSTER.
const clusterRecords, classRecords = "cluster", "class"

func isCluster(ref manifest.Ref) bool { return ref.Is(manifest.ClusterGroup, "Cluster") }

// Run applies the template between its before and after commands.
func (r *Rendered) Run(ctx context.Context, client *kube.Client, p *plan.Plan) error {
	if err := r.runBefore(ctx, client, p); err != nil {
		return err
	}
	applyCtx, cancel := kube.WithApplyTimeout(ctx, p.Cluster.ApplyTimeout)
	defer cancel()
	if err := r.apply(applyCtx, client); err != nil {
		return err
	}
	return r.runAfter(ctx, client, p)
}

// apply applies the template's objects once the cluster serves all their kinds, the Cluster last.
func (r *Rendered) apply(ctx context.Context, client *kube.Client) error {
	rank := func(o *manifest.Object) int {
		return slices.Index([]bool{o.Ref().IsNamespace() || o.Ref().IsCRD(), !isCluster(o.Ref()), true}, true)
	}
	slices.SortStableFunc(r.Objects, func(a, b *manifest.Object) int { return cmp.Compare(rank(a), rank(b)) })
	var objects []*manifest.Object
	for _, o := range r.Objects {
		if rank(o) == 0 {
			// The others may need it, and deleting leaves it.
			if _, err := deploy.Send(ctx, client, o); err != nil {
				return err
			}
			continue
		}
		if err := client.Place(ctx, o, r.values.Namespace()); err != nil {
			return err
		}
		objects = append(objects, o)
	}
	if err := r.record(ctx, client, objects); err != nil {
		return err
	}
	for _, o := range objects {
		if isCluster(o.Ref()) {
			o.SetLabel(templateLabel, r.Name)
		}
		if namespace := o.GetNamespace(); namespace != "" {
			if err := deploy.EnsureNamespace(ctx, client, namespace); err != nil {
				return err
			}
		}
		if _, err := deploy.Send(ctx, client, o); err != nil {
			return err
		}
	}
	if !r.ClusterClass {
		cluster := r.cluster()
		fmt.Fprintf(client.Log, "Created the cluster %s/%s. Remember to delete it.\n", cluster.Namespace, cluster.Name)
	}
	return nil
}

// cluster returns the template's Cluster, whose name need not be ${CLUSTER_NAME}.
func (r *Rendered) cluster() manifest.Ref {
	ref := manifest.Ref{Name: r.ClusterName}
	if i := slices.IndexFunc(r.Objects, func(o *manifest.Object) bool { return isCluster(o.Ref()) }); i >= 0 {
		ref = r.Objects[i].Ref()
	}
	ref.Namespace = cmp.Or(ref.Namespace, r.values.Namespace())
	return ref
}

// record notes what deleting must remove, before any of it exists. An object that the user made stays theirs.
func (r *Rendered) record(ctx context.Context, client *kube.Client, objects []*manifest.Object) error {
	kind, cluster := clusterRecords, r.cluster()
	if r.ClusterClass {
		kind = classRecords
	}
	record, err := deploy.ReadRecord(ctx, client, strings.Join([]string{kind, r.Name, cluster.Namespace, cluster.Name}, "/"))
	if err != nil {
		return err
	}
	all, err := deploy.ReadRecords(ctx, client)
	if err != nil {
		return err
	}
	for _, o := range objects {
		ref := o.Ref()
		live, err := client.Metadata(ctx, ref)
		if err != nil {
			return err
		}
		if !record.Has(ref) && (live == nil || isClusterOrClass(ref) || inAnyRecord(all, ref)) {
			record.Objects = append(record.Objects, deploy.Applied{Ref: ref})
		}
	}
	return record.Write(ctx, client)
}

func inAnyRecord(records []deploy.Record, ref manifest.Ref) bool {
	return slices.ContainsFunc(records, func(record deploy.Record) bool { return record.Has(ref) })
}
