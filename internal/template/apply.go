package template

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/deploy"
	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/redact"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// templateLabel shows, on a Cluster, the name that its template had. It is for people: nothing is decided by it,
// so it is left out if the name is not a valid label value, as with a file's path.
const templateLabel = "tilt-prepare/template"

func isClass(ref manifest.Ref) bool { return ref.Is(manifest.ClusterGroup, "ClusterClass") }

// ApplyWithClass applies the ClusterClass that the template lacks, and then the template.
func (r *Rendered) ApplyWithClass(ctx context.Context, client *kube.Client, p *plan.Plan, secrets *redact.Secrets) error {
	secrets.Publish(ctx) // A controller may print what was typed for this template.
	if err := r.ApplyMissingClass(ctx, client, p, secrets); err != nil {
		return err
	}
	return r.Run(ctx, client, p)
}

// Run applies the template between its before and after commands.
func (r *Rendered) Run(ctx context.Context, client *kube.Client, p *plan.Plan) error {
	bounded := func(step func(context.Context, *kube.Client, *plan.Plan) error) error {
		ctx, cancel := kube.WithApplyTimeout(ctx, p.Cluster.ApplyTimeout)
		defer cancel()
		return step(ctx, client, p)
	}
	if err := bounded(r.checkNames); err != nil {
		return err
	}
	r.warnIfOutOfReach(ctx, client, p, runtime.GOOS)

	if err := r.RunBefore(ctx, client, p); err != nil {
		return err
	}
	if err := bounded(r.apply); err != nil {
		return err
	}
	return r.RunAfter(ctx, client, p)
}

// checkNames fails if the template's Cluster, or the ClusterClass that it is for, exists and is not its own, or
// if one of its objects is being deleted.
func (r *Rendered) checkNames(ctx context.Context, client *kube.Client, p *plan.Plan) error {
	if err := r.checkDeletions(ctx, client); err != nil {
		return err
	}

	for _, o := range r.Objects {
		ref := o.Ref()
		isOwnClass := r.ClusterClass && isClass(ref)
		if !isOwnClass && !ref.IsCluster() {
			continue
		}

		ref.Namespace = cmp.Or(ref.Namespace, r.values.Namespace())
		live, err := client.Metadata(ctx, ref)
		if err != nil {
			return err
		}
		if live == nil {
			continue
		}

		// The records are read after the object, since another apply stores its claim before it creates the object.
		all, err := readRecords(ctx, client)
		if err != nil {
			return err
		}
		mayHaveCreated, fix := Selection{Template: r.Name}.filter(p, all), "choose another name or namespace"
		if isOwnClass {
			// A cluster's template may bring the same class along.
			mayHaveCreated, fix = append(mayHaveCreated, Selection{}.filter(p, all)...), "choose another namespace"
		}
		if !deploy.CreatedByAny(mayHaveCreated, ref, live) {
			message := fmt.Sprintf("%s exists and was not made from this template, so nothing was applied", ref)
			return finding.New(finding.Position{File: r.File}, message, fix+", or delete that one first")
		}
	}
	return nil
}

// apply applies the template's objects, once the cluster serves all their kinds and has passed their dry runs.
func (r *Rendered) apply(ctx context.Context, client *kube.Client, p *plan.Plan) error {
	record, err := r.record(ctx, client, p)
	if err != nil {
		return err
	}

	batch := deploy.Batch{Client: client, Record: &record, Objects: r.InOrder(), Namespace: r.values.Namespace()}
	batch.Send = func(ctx context.Context, objects []*manifest.Object) error {
		return client.Retry(ctx, func() error {
			// The before command and the wait for the kinds may have been long, or another apply has come between.
			if err := r.checkNames(ctx, client, p); err != nil {
				return err
			}
			return send(ctx, client, &record, objects)
		})
	}
	err = record.Update(ctx, client, func() error {
		if err := batch.Apply(ctx); err != nil {
			return err
		}
		record.Digest = r.digest
		return nil
	})
	if err != nil {
		return err
	}

	if !r.ClusterClass {
		cluster := r.cluster()
		fmt.Fprintf(client.Log, "Created the cluster %s/%s. Remember to delete it.\n", cluster.Namespace, cluster.Name)
	}
	return nil
}

// isUnrecorded reports whether an object is one that others may need, and that deleting the template leaves.
func isUnrecorded(o *manifest.Object) bool { return o.Ref().IsNamespace() || o.Ref().IsCRD() }

// InOrder returns the template's objects as they are applied: Namespaces and CRDs first, and the labelled Cluster last.
func (r *Rendered) InOrder() []*manifest.Object {
	var first, others, clusters []*manifest.Object
	for _, o := range r.Objects {
		switch {
		case isUnrecorded(o):
			first = append(first, o)
		case o.Ref().IsCluster():
			if len(validation.IsValidLabelValue(r.Name)) == 0 {
				o.SetLabel(templateLabel, r.Name)
			}
			clusters = append(clusters, o)
		default:
			others = append(others, o)
		}
	}
	return slices.Concat(first, others, clusters)
}

// send enters the objects in the record, and applies them in order.
func send(ctx context.Context, client *kube.Client, record *deploy.Record, objects []*manifest.Object) error {
	var recorded []*manifest.Object
	for _, o := range objects {
		if !isUnrecorded(o) {
			recorded = append(recorded, o)
		} else if err := deploy.SendUnrecorded(ctx, client, o); err != nil {
			return err
		}
	}

	live, err := record.Claim(ctx, client, recorded)
	if err != nil {
		return err
	}
	for i, o := range recorded {
		if err := record.Send(ctx, client, o, live[i]); err != nil {
			return err
		}
	}
	return nil
}

// cluster returns the template's Cluster, whose name need not be ${CLUSTER_NAME}.
func (r *Rendered) cluster() manifest.Ref {
	ref := manifest.Ref{Name: r.ClusterName}
	if i := slices.IndexFunc(r.Objects, func(o *manifest.Object) bool { return o.Ref().IsCluster() }); i >= 0 {
		ref = r.Objects[i].Ref()
	}
	ref.Namespace = cmp.Or(ref.Namespace, r.values.Namespace())
	return ref
}

// record returns the record of this template under this cluster's name: the one of an earlier apply, or a new one.
func (r *Rendered) record(ctx context.Context, client *kube.Client, p *plan.Plan) (deploy.Record, error) {
	all, err := readRecords(ctx, client)
	cluster := r.cluster()
	origin := &deploy.Origin{
		Provider: r.Provider, Flavor: r.Flavor, Folder: folderOf(p, r.Template), ClusterClass: r.ClusterClass,
		Namespace: cluster.Namespace, Cluster: cluster.Name,
	}
	kind := "cluster"
	if r.ClusterClass {
		kind = "class"
	}
	parts := []string{kind, r.Provider, r.Flavor, cluster.Namespace, cluster.Name, origin.Folder}
	record := deploy.Record{Name: strings.Join(parts, "/")}
	if earlier := (Selection{r.Name, cluster.Namespace, cluster.Name}).filter(p, all); len(earlier) > 0 {
		record = earlier[0]
	}
	record.Origin = origin
	return record, err
}
