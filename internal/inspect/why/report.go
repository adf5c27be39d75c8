// Package why finds out why a Cluster is not ready, or does not go away.
//
// It follows owner references and the contract's references, and reads conditions by their common shape. Cluster API's
// own library for the tree would tie it to one version of the contract, and bring controller-runtime into each start.
package why

import (
	"context"
	"time"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/inspect/logs"
	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/loop/status"
	"github.com/tilt-prepare/tilt-prepare/internal/model/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/logfile"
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
	// Type is controller, finalizer, missing, paused or not-ready.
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
	// Audit is nil if the cluster has no audit log.
	Audit *logfile.Reader
	// Secrets are masked in each text before it is cut or escaped, after which it could not be recognised.
	Secrets *redact.Secrets
}

// Explain returns the report on a Cluster.
func (s Sources) Explain(ctx context.Context, cluster manifest.Ref) (*Report, error) {
	tree, err := ReadTree(ctx, s.Client, cluster)
	if err != nil {
		return nil, err
	}
	for _, o := range tree.objects {
		o.judge(s.Secrets)
	}

	report := &Report{At: time.Now(), Objects: tree.objects, Lacks: tree.lacks}
	if err := s.addEvents(ctx, tree); err != nil {
		report.Lacks = append(report.Lacks, "events: "+err.Error())
	}
	s.addWriters(tree)
	s.addLog(ctx, tree)

	report.Causes = s.findCauses(tree)
	report.IsHealthy = len(report.Causes) == 0
	return report, ctx.Err()
}
