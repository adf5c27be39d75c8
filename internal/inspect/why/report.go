package why

import (
	"context"
	"errors"
	"time"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/inspect/contract"
	"github.com/tilt-prepare/tilt-prepare/internal/inspect/logs"
	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/status"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/redact"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// Report is what `why --output json` prints. It has no object's spec or data.
type Report struct {
	At time.Time `json:"at"`
	// IsHealthy is set if there is no cause.
	IsHealthy bool `json:"healthy"`
	// Causes start with the likeliest.
	Causes []Cause `json:"causes"`
	// Lacks says what could not be read.
	Lacks []string `json:"lacks,omitempty"`
	// Objects are the tree from top to bottom. The first is the Cluster.
	Objects []*Object `json:"objects"`
}

// Cause is one reason for a Cluster's state.
type Cause struct {
	// Type is controller, paused, contract, error, hook, finalizer, missing or not-ready.
	Type string `json:"type"`
	// Object is the index of the object that shows it best, and More counts the others with the same trouble.
	Object int `json:"object"`
	More   int `json:"more,omitempty"`
	finding.Finding
}

// The states of an object. One that tells nothing of itself, such as a template, has none.
const (
	Ready    = "ready"
	NotReady = "not ready"
	Deleting = "deleting"
	Missing  = "missing"
)

// Object is one object of a Cluster's tree.
type Object struct {
	APIVersion string    `json:"api_version,omitempty"`
	Kind       string    `json:"kind"`
	Namespace  string    `json:"namespace,omitempty"`
	Name       string    `json:"name"`
	Depth      int       `json:"depth"`
	Created    time.Time `json:"created,omitzero"`
	Deleted    time.Time `json:"deleted,omitzero"`
	State      string    `json:"state,omitempty"`
	// Reason is the object's own account of a state other than ready.
	Reason     string      `json:"reason,omitempty"`
	Conditions []Condition `json:"conditions,omitempty"`
	Finalizers []string    `json:"finalizers,omitempty"`
	Events     []Line      `json:"events,omitempty"`
	// Writers own its fields, the last one first. Writes are the last ones in the audit log.
	Writers []Writer `json:"writers,omitempty"`
	Writes  []Write  `json:"writes,omitempty"`
	// Log has the last distinct lines about it.
	Log []Line `json:"log,omitempty"`

	node
}

func (o *Object) String() string { return o.Kind + " " + o.Name }

// Sources are what a report is made from.
type Sources struct {
	Client *kube.Client
	Plan   *plan.Plan
	Loop   status.Report
	Logs   *logs.Stream
	// Launched has the time at which each provider's controller started, if that is known. Its earlier errors are over.
	Launched map[string]time.Time
	// Audit is nil if the cluster has no audit log.
	Audit *files.LogReader
	// Secrets are masked in each text before it is cut or escaped, after which it could not be recognised.
	Secrets *redact.Secrets
}

// Explain returns the reports on some Clusters, and an error for each that has none. Each log is read once for all.
func (s Sources) Explain(ctx context.Context, clusters ...manifest.Ref) ([]*Report, error) {
	byNamespace := map[string][]string{}
	for _, cluster := range clusters {
		byNamespace[cluster.Namespace] = append(byNamespace[cluster.Namespace], cluster.Name)
	}
	var trees []*Tree
	var failures error
	for namespace, names := range byNamespace {
		read, err := s.readNamespace(ctx, namespace, names)
		trees, failures = append(trees, read...), errors.Join(failures, err)
	}
	if len(trees) == 0 {
		return nil, failures
	}

	s.addWriters(trees)
	s.addLog(ctx, trees)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}

	var reports []*Report
	kinds := kindsOf(s.Plan)
	for _, tree := range trees {
		causes := s.findCauses(tree, kinds)
		reports = append(reports, &Report{At: time.Now(), IsHealthy: len(causes) == 0, Causes: causes, Lacks: tree.lacks, Objects: tree.objects})
	}
	return reports, failures
}

// readNamespace returns the trees of some Clusters in one namespace, with their objects' states and events.
func (s Sources) readNamespace(ctx context.Context, namespace string, clusters []string) (trees []*Tree, failures error) {
	listing, err := listFor(ctx, s.Client, namespace, clusters)
	if err != nil {
		return nil, err
	}
	only := ""
	if len(clusters) == 1 {
		only = clusters[0]
	}
	gaps, gapsErr := contract.FindGaps(ctx, s.Client, namespace, only)

	for _, cluster := range clusters {
		tree, err := readTree(ctx, s.Client, listing, cluster)
		if err != nil {
			failures = errors.Join(failures, err)
			continue
		}
		for _, o := range tree.objects {
			o.readState(s.Secrets)
		}
		tree.addGaps(gaps)
		if gapsErr != nil {
			tree.lacks = append(tree.lacks, "the fields that the core waits for: "+gapsErr.Error())
		}
		trees = append(trees, tree)
	}

	if err := s.addEvents(ctx, namespace, trees); err != nil {
		for _, tree := range trees {
			tree.lacks = append(tree.lacks, "events: "+err.Error())
		}
	}
	return trees, failures
}
