package deploy

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/tilt-prepare/tilt-prepare/internal/model/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/run/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/digest"
)

const (
	// RecordNamespace holds the records. They live in the cluster, since they must outlast .tiltbuild and die with the cluster.
	RecordNamespace = "tilt-prepare"
	ownerAnnotation = "tilt-prepare/owner"
	recordKey       = "record.json"
)

// Record is what was last applied under a name.
type Record struct {
	Name string `json:"name"`
	// Digest is set once all of a set has been applied.
	Digest    string `json:"digest,omitempty"`
	CRDDigest string `json:"crd_digest,omitempty"`
	// Objects are in the order in which they were applied.
	Objects []Applied `json:"objects"`
}

// Applied is one object of a record.
type Applied struct {
	manifest.Ref
	// State covers both what was sent and what the server then had, so it differs after a change on either side.
	State string `json:"state,omitempty"`
}

func (r *Record) find(ref manifest.Ref) int {
	return slices.IndexFunc(r.Objects, func(applied Applied) bool { return applied.Key() == ref.Key() })
}

// Has reports whether the record lists an object.
func (r *Record) Has(ref manifest.Ref) bool { return r.find(ref) >= 0 }

// recordRef keeps what it can of the name for people, and adds a digest, since a name may hold any character.
func recordRef(name string) manifest.Ref {
	readable := strings.Map(func(r rune) rune {
		if r >= 'a' && r <= 'z' || r >= '0' && r <= '9' {
			return r
		}
		return '-'
	}, strings.ToLower(name))
	return manifest.CoreRef("ConfigMap", RecordNamespace, readable[:min(len(readable), 200)]+"-"+digest.Of(name)[:8])
}

func decodeRecord(stored corev1.ConfigMap) Record {
	var record Record
	if json.Unmarshal([]byte(stored.Data[recordKey]), &record) != nil {
		return Record{}
	}
	return record
}

// ReadRecord returns the record of a name, which is empty if nothing was applied under it.
func ReadRecord(ctx context.Context, client *kube.Client, name string) (Record, error) {
	var stored corev1.ConfigMap
	_, err := client.Get(ctx, recordRef(name), &stored)
	record := decodeRecord(stored)
	record.Name = name
	return record, err
}

// ReadRecords returns all records.
func ReadRecords(ctx context.Context, client *kube.Client) ([]Record, error) {
	stored, err := kube.List[corev1.ConfigMap](ctx, client, manifest.CoreRef("ConfigMap", RecordNamespace, ""), "")
	var records []Record
	for _, configMap := range stored {
		records = append(records, decodeRecord(configMap))
	}
	return records, err
}

// Write stores the record.
func (r *Record) Write(ctx context.Context, client *kube.Client) error {
	if err := EnsureNamespace(ctx, client, RecordNamespace); err != nil {
		return err
	}
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	configMap := recordRef(r.Name).Empty()
	configMap.Set(string(data), "data", recordKey)
	_, err = client.Apply(ctx, configMap)
	return err
}

// Remove deletes the record, and none of its objects.
func (r *Record) Remove(ctx context.Context, client *kube.Client) error {
	_, err := client.Delete(ctx, recordRef(r.Name))
	return err
}

// EnsureNamespace creates a namespace if it is missing.
func EnsureNamespace(ctx context.Context, client *kube.Client, name string) error {
	ref := manifest.CoreRef("Namespace", "", name)
	if live, err := client.Metadata(ctx, ref); live != nil || err != nil {
		return err
	}
	_, err := client.Apply(ctx, ref.Empty())
	return err
}
