package template

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tilt-prepare/tilt-prepare/internal/model/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/run/deploy"
	"github.com/tilt-prepare/tilt-prepare/internal/run/kube"
)

// Selection picks what was applied from templates. An empty field matches all, but ClusterClasses go only by name.
type Selection struct {
	Template, Namespace, ClusterName string
}

func (s Selection) matches(record deploy.Record) bool {
	parts := strings.Split(record.Name, "/")
	if len(parts) != 4 || parts[0] != clusterRecords && (parts[0] != classRecords || s.Template == "") {
		return false
	}
	for i, wanted := range []string{s.Template, s.Namespace, s.ClusterName} {
		if wanted != "" && wanted != parts[i+1] {
			return false
		}
	}
	return true
}

func isClusterOrClass(ref manifest.Ref) bool {
	return ref.Is(manifest.ClusterGroup, "Cluster", "ClusterClass")
}

// Delete removes the Clusters and waits for them before it removes the rest, so that credentials outlive the
// machines. An object that another cluster's template also made stays.
func Delete(ctx context.Context, client *kube.Client, selection Selection) error {
	all, err := deploy.ReadRecords(ctx, client)
	if err != nil {
		return err
	}
	var chosen []deploy.Record
	var refs []manifest.Ref
	for _, record := range all {
		if selection.matches(record) {
			chosen = append(chosen, record)
			for _, applied := range slices.Backward(record.Objects) {
				refs = append(refs, applied.Ref)
			}
		}
	}
	if len(chosen) == 0 {
		fmt.Fprintln(client.Log, "There is nothing to delete.")
		return nil
	}
	if err := deleteAndWait(ctx, client, slices.DeleteFunc(slices.Clone(refs), func(ref manifest.Ref) bool { return !isCluster(ref) })); err != nil {
		return err
	}
	// The wait may have been long, and another cluster may have come to share an object.
	if all, err = deploy.ReadRecords(ctx, client); err != nil {
		return err
	}
	others := slices.DeleteFunc(all, func(record deploy.Record) bool {
		return slices.ContainsFunc(chosen, func(c deploy.Record) bool { return c.Name == record.Name })
	})
	refs = slices.DeleteFunc(refs, func(ref manifest.Ref) bool { return inAnyRecord(others, ref) })
	if err := deleteAndWait(ctx, client, slices.DeleteFunc(slices.Clone(refs), func(ref manifest.Ref) bool { return !isClusterOrClass(ref) })); err != nil {
		return err
	}
	for _, ref := range refs {
		if err := deploy.Delete(ctx, client, ref); err != nil {
			return err
		}
	}
	for _, record := range chosen {
		if err := record.Remove(ctx, client); err != nil {
			return err
		}
	}
	return nil
}

func deleteAndWait(ctx context.Context, client *kube.Client, refs []manifest.Ref) error {
	for _, ref := range refs {
		if err := deploy.Delete(ctx, client, ref); err != nil {
			return err
		}
	}
	return client.Retry(ctx, func() error {
		for _, ref := range refs {
			live, err := client.Metadata(ctx, ref)
			if err != nil {
				return err
			}
			if live != nil {
				return kube.Waiting("%s is still held by %s", ref, strings.Join(live.Finalizers, ", "))
			}
		}
		return nil
	})
}
