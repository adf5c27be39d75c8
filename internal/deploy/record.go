package deploy

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/pkg/errors"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/digest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
)

const (
	// RecordNamespace holds the records. They are in the cluster, to outlast .tiltbuild and to end with the cluster.
	RecordNamespace = "tilt-prepare"
	// recordKey is a record's key in its ConfigMap.
	recordKey = "record.json"
	// recordFormat is the format that is written. Format 1 has no number, and no UIDs.
	recordFormat = 2
)

// Record is what was applied under a name: by a set, or from a template.
type Record struct {
	Format int    `json:"format"`
	Name   string `json:"name"`
	// Origin is set in the record of a template.
	Origin *Origin `json:"origin,omitempty"`
	// Project stands for the machine and the working directory from which a set was last applied.
	Project string `json:"project,omitempty"`
	// Down is set from when a set is taken down until it is applied again.
	Down bool `json:"down,omitempty"`
	// Digest is set once all of a set or a template has been applied.
	Digest    string `json:"digest,omitempty"`
	CRDDigest string `json:"crd_digest,omitempty"`
	// Objects are in the order in which they are applied.
	Objects []Applied `json:"objects"`

	// stored is what the cluster had when the record was last read or written.
	stored snapshot
}

// snapshot is one version of a record's ConfigMap. It has no UID if there was none.
type snapshot struct {
	uid     types.UID
	version string
	objects []Applied
}

// Origin says which template a record comes from, and what it was applied as.
type Origin struct {
	Provider string `json:"provider,omitempty"`
	Flavor   string `json:"flavor,omitempty"`
	// Folder tells apart equal flavors of one provider. It is relative to the provider's.
	Folder       string `json:"folder,omitempty"`
	ClusterClass bool   `json:"cluster_class,omitempty"`
	// DisplayName stands in for the provider and the flavor in a record of format 1.
	DisplayName string `json:"display_name,omitempty"`
	Namespace   string `json:"namespace"`
	// Cluster is empty for a ClusterClass.
	Cluster string `json:"cluster,omitempty"`
}

// Applied is one object of a record.
type Applied struct {
	manifest.Ref
	// UID is that of the object that was last seen under this name.
	UID types.UID `json:"uid,omitempty"`
	// Created is set if this record's apply created the object with that UID.
	Created bool `json:"created,omitempty"`
	// Claim is set in place of the two while the object is being created. The object gets it as an annotation.
	Claim string `json:"claim,omitempty"`
	// UnverifiedSince is set in their place in an entry of format 1. It is when that record was made.
	UnverifiedSince time.Time `json:"unverified_since,omitzero"`
	// Dropped is set for an object that is no longer shipped, and was spared.
	Dropped bool `json:"dropped,omitempty"`
	// State covers both what was sent and what the server then had, so it differs after a change on either side.
	State string `json:"state,omitempty"`
}

// entry returns the record's entry for an object, or nil. It reads only each entry's Ref, since requests that run side
// by side write the other fields of their own.
func (r *Record) entry(ref manifest.Ref) *Applied {
	key := ref.Key()
	for i := range r.Objects {
		if a := &r.Objects[i]; a.Name == ref.Name && a.Key() == key {
			return a
		}
	}
	return nil
}

// Has reports whether the record lists an object.
func (r *Record) Has(ref manifest.Ref) bool { return r.entry(ref) != nil }

// projectOf returns the Project of a working directory on this machine.
func projectOf(dir workdir.Dir) string { return digest.Of(loop.Machine(), dir) }

// isFromElsewhere reports whether a set was last applied from another machine or folder. An earlier release stood for
// the machine by its host name.
func (r *Record) isFromElsewhere(dir workdir.Dir) bool {
	host, _ := os.Hostname() // Without one, the name is empty.
	return !slices.Contains([]string{"", projectOf(dir), digest.Of(host, dir)}, r.Project)
}

// ObjectName returns a name for Kubernetes that is as readable as it can be, and distinct through a digest.
func ObjectName(name string) string {
	readable := strings.Map(func(r rune) rune {
		if strings.ContainsRune("abcdefghijklmnopqrstuvwxyz0123456789", r) {
			return r
		}
		return '-'
	}, strings.ToLower(name))
	return readable[:min(len(readable), 200)] + "-" + digest.Of(name)[:8]
}

// recordRef identifies the ConfigMap of a record.
func recordRef(name string) manifest.Ref {
	return manifest.CoreRef("ConfigMap", RecordNamespace, ObjectName(name))
}

// decodeRecord reads a record of any format up to recordFormat.
func decodeRecord(client *kube.Client, stored corev1.ConfigMap) (Record, error) {
	record, ref := Record{}, manifest.CoreRef("ConfigMap", RecordNamespace, stored.Name)
	err := json.Unmarshal([]byte(stored.Data[recordKey]), &record)
	if err == nil {
		err = record.validate(stored.Name)
	}

	switch {
	case record.Format > recordFormat:
		return Record{}, &finding.Finding{
			Message: fmt.Sprintf("the record in %s was written by a later tilt-prepare", ref), Cure: "upgrade this one",
		}
	case err != nil:
		return Record{}, &finding.Finding{
			Message: fmt.Sprintf("the record in %s is damaged (%v)", ref, err),
			Cure:    "run `" + DeleteCommand(client, ref) + "`; the objects that it listed then count as yours",
		}
	case record.Format == 0:
		record.migrate(stored.CreationTimestamp.Time)
	}
	record.stored = snapshot{stored.UID, stored.ResourceVersion, slices.Clone(record.Objects)}
	return record, nil
}

// validate fails unless a record has what every format has had, and is in the ConfigMap of its name.
func (r *Record) validate(configMap string) error {
	if r.Format < 0 || ObjectName(r.Name) != configMap {
		return errors.New("its name or its format is missing or wrong")
	}

	for _, entry := range r.Objects {
		if entry.APIVersion == "" || entry.Kind == "" || entry.Name == "" {
			return errors.New("it lists an object with no apiVersion, kind or name")
		}
	}
	return nil
}

// ReadRecord returns the record of a name, which is empty if nothing was applied under it.
func ReadRecord(ctx context.Context, client *kube.Client, name string) (Record, error) {
	var stored corev1.ConfigMap
	if found, err := client.Get(ctx, recordRef(name), &stored); !found {
		return Record{Name: name}, err
	}
	return decodeRecord(client, stored)
}

// ReadRecords returns all records.
func ReadRecords(ctx context.Context, client *kube.Client) ([]Record, error) {
	stored, err := kube.List[corev1.ConfigMap](ctx, client, manifest.CoreRef("ConfigMap", RecordNamespace, ""), "")
	if err != nil {
		return nil, err
	}
	var records []Record
	for _, configMap := range stored {
		if _, isRecord := configMap.Data[recordKey]; !isRecord {
			continue
		}
		record, err := decodeRecord(client, configMap)
		if err != nil {
			return nil, err
		}
		records = append(records, record)
	}
	return records, nil
}

// ReadInstances returns the objects that were last applied under some names, and that should stay. A Job or a Pod may be
// removed once it has ended.
func ReadInstances(ctx context.Context, client *kube.Client, names ...string) (instances []manifest.Instance, _ error) {
	for _, name := range names {
		record, err := ReadRecord(ctx, client, name)
		if err != nil {
			return nil, err
		}
		for _, entry := range record.Objects {
			runsToAnEnd := entry.Is("batch", "Job") || entry.Is("", "Pod")
			if entry.UID != "" && !entry.Dropped && !runsToAnEnd {
				instances = append(instances, manifest.Instance{Ref: entry.Ref, UID: entry.UID})
			}
		}
	}
	return instances, nil
}
