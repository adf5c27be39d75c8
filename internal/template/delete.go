package template

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tilt-prepare/tilt-prepare/internal/deploy"
	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// Delete removes what the selected templates created. It waits for the Clusters to go before it removes the rest, so
// that credentials outlive the machines.
func Delete(ctx context.Context, client *kube.Client, p *plan.Plan, selection Selection) error {
	all, err := readRecords(ctx, client)
	if err != nil {
		return err
	}
	nameOrphans(client, p, selection, all)

	// A Cluster or a ClusterClass that the user made under a record's name keeps all of that record's objects.
	isForeign := func(entry deploy.Applied, live *metav1.ObjectMeta) bool {
		return !deploy.CreatedByAny(all, entry.Ref, live)
	}
	chosen, err := withoutSurvivors(ctx, client, selection.filter(p, all), isForeign)
	if err != nil {
		return err
	}
	if len(chosen) == 0 {
		fmt.Fprintln(client.Log, "There is nothing to delete.")
		return nil
	}

	// A ClusterClass cannot be deleted while a Cluster uses it.
	deletion := deploy.Deletion{Client: client, Dir: workdir.Dir(p.Dir), Records: withRemains(chosen, all)}
	for _, isKind := range []func(manifest.Ref) bool{manifest.Ref.IsCluster, isClass} {
		if err := deleteAndWait(ctx, deletion, isKind); err != nil {
			return err
		}

		// One may have been spared, or made anew during the wait.
		stays := func(entry deploy.Applied, live *metav1.ObjectMeta) bool {
			if !isKind(entry.Ref) {
				return false
			}
			return live.UID == entry.UID || isForeign(entry, live)
		}
		deletion.Records, err = withoutSurvivors(ctx, client, deletion.Records, stays)
		if err != nil {
			return err
		}
	}

	return deletion.Finish(ctx)
}

// withoutSurvivors leaves out each record whose Cluster, or the ClusterClass that it is for, exists and passes a test.
// That object may use the record's others by their names, so they all stay for as long as it does.
func withoutSurvivors(
	ctx context.Context, client *kube.Client, records []deploy.Record,
	stays func(deploy.Applied, *metav1.ObjectMeta) bool,
) ([]deploy.Record, error) {
	var rest []deploy.Record
	for _, record := range records {
		survives := false
		for _, entry := range record.Objects {
			isOwnClass := record.Origin.ClusterClass && isClass(entry.Ref)
			if !entry.IsCluster() && !isOwnClass {
				continue
			}
			live, err := client.Metadata(ctx, entry.Ref)
			if err != nil {
				return nil, err
			}
			if live != nil && stays(entry, live) {
				survives = true
				const left = "Left %s, which is not this template's to delete, and the objects that it may use. " +
					"To delete them, run this and delete again:\n  %s\n"
				fmt.Fprintf(client.Log, left, entry.Ref, deploy.DeleteCommand(client, entry.Ref))
			}
		}
		if !survives {
			rest = append(rest, record)
		}
	}
	return rest, nil
}

// withRemains adds to the chosen records those of clusters that were deleted earlier, and that remain only for an
// object which they shared with a chosen one.
func withRemains(chosen, all []deploy.Record) []deploy.Record {
	isShared := func(entry deploy.Applied) bool {
		return slices.ContainsFunc(chosen, func(record deploy.Record) bool { return record.Has(entry.Ref) })
	}
	records := slices.Clone(chosen)
	for _, record := range all {
		isChosen := slices.ContainsFunc(chosen, func(c deploy.Record) bool { return c.Name == record.Name })
		if !isChosen && wasDeleted(record) && slices.ContainsFunc(record.Objects, isShared) {
			records = append(records, record)
		}
	}
	return records
}

// wasDeleted reports whether a record lists only what was spared when it was deleted.
func wasDeleted(record deploy.Record) bool {
	return !slices.ContainsFunc(record.Objects, func(entry deploy.Applied) bool { return !entry.Dropped })
}

// nameOrphans names the clusters that a selection might be meant for, but that belong to no enabled template.
func nameOrphans(client *kube.Client, p *plan.Plan, selection Selection, all []deploy.Record) {
	if selection.Template == "" {
		return
	}
	selection.Template = ""
	for _, record := range selection.filter(p, all) {
		if templateOf(p, record) == "" && !wasDeleted(record) {
			namespace, name := record.Origin.Namespace, record.Origin.Cluster
			command := shellquote.Join("tilt-prepare", "template", "delete", "--all", "--namespace", namespace, "--cluster-name", name)
			fmt.Fprintf(client.Log, "The cluster %s/%s is not known to be of an enabled template. To delete it, run:\n  %s\n",
				namespace, name, command)
		}
	}
}

// deleteAndWait deletes the objects of one kind, and waits until they have gone.
func deleteAndWait(ctx context.Context, deletion deploy.Deletion, isKind func(manifest.Ref) bool) error {
	going, err := deletion.Start(ctx, isKind)
	if err != nil {
		return err
	}
	client := deletion.Client
	return client.Retry(ctx, func() error {
		for _, entry := range going {
			live, err := client.Metadata(ctx, entry.Ref)
			if err != nil {
				return err
			}
			if live != nil && live.DeletionTimestamp != nil {
				return kube.Waiting("%s is still held by %s", entry.Ref, strings.Join(live.Finalizers, ", "))
			}
		}
		return nil
	})
}
