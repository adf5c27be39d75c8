package why

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tilt-prepare/tilt-prepare/internal/inspect/contract"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/redact"
)

// body is an object beyond its metadata. Each kind has a shape of its own, so parts are decoded as they are needed.
type body struct{ Spec, Status json.RawMessage }

// objectStatus is what the contracts put into a status.
type objectStatus struct {
	// Ready is v1beta1's flag, and Initialization has those of v1beta2.
	Ready          *bool
	Initialization map[string]bool
	FailureMessage string
	Conditions     []storedCondition
	// V1beta2 has the new conditions of an object that is still v1beta1.
	V1beta2 struct{ Conditions []storedCondition }
	// Deprecated has the old conditions of one that is v1beta2. A MachinePool sums itself up only there.
	Deprecated struct {
		V1beta1 struct{ Conditions []storedCondition }
	}
}

type storedCondition struct {
	Type, Status, Reason, Message string
	LastTransitionTime            time.Time
}

// Condition is one of an object's conditions, of either contract.
type Condition struct {
	Type    string    `json:"type"`
	Status  string    `json:"status"`
	Reason  string    `json:"reason,omitempty"`
	Message string    `json:"message,omitempty"`
	Since   time.Time `json:"since,omitzero"`
	// IsUnhealthy is set if the status is not the one of a settled, healthy object.
	IsUnhealthy bool `json:"amiss"`
}

func (c Condition) String() string {
	text := fmt.Sprintf("%s is %s", c.Type, c.Status)
	if c.Reason != "" {
		text += " (" + c.Reason + ")"
	}
	return strings.TrimSuffix(text+": "+c.Message, ": ")
}

// topologyCondition is False while a Cluster is not yet as its topology says. The core keeps it Available meanwhile.
const topologyCondition = "TopologyReconciled"

var (
	// summaries are the conditions that stand for a whole object.
	summaries = []string{"Ready", "Available", "MachinesReady"}
	// changes are those that are True while it is not yet as its spec says.
	changes = []string{"ScalingUp", "ScalingDown", "RollingOut", "Remediating", "Updating"}
	// Any other is good when it is True, unless it ends in one of these words.
	badEndings = []string{"Paused", "Deleting", "Failed", "Failure", "Error", "Degraded", "Stalled", "Reconciling", "Pressure"}
)

func isUnhealthy(c storedCondition) bool {
	isBad := slices.Contains(changes, c.Type) || slices.ContainsFunc(badEndings, func(end string) bool { return strings.HasSuffix(c.Type, end) })
	return isBad == (c.Status == "True")
}

// readState fills in the object's conditions and state.
func (o *Object) readState(secrets *redact.Secrets) {
	// A field that has another type than the contract's is left out, and the rest is read.
	var status objectStatus
	_ = json.Unmarshal(o.body.Status, &status) // What is malformed counts as missing.
	stored := slices.Concat(status.V1beta2.Conditions, status.Conditions)
	if !slices.ContainsFunc(stored, func(c storedCondition) bool { return slices.Contains(summaries, c.Type) }) {
		stored = append(stored, status.Deprecated.V1beta1.Conditions...)
	}
	for _, c := range stored {
		if !slices.ContainsFunc(o.Conditions, func(newer Condition) bool { return newer.Type == c.Type }) {
			o.Conditions = append(o.Conditions, Condition{
				redact.OneLine(c.Type), redact.OneLine(c.Status), redact.OneLine(c.Reason), secrets.OneLine(c.Message),
				c.LastTransitionTime, isUnhealthy(c),
			})
		}
	}
	o.Created, o.Finalizers = o.meta.CreationTimestamp.Time, o.meta.Finalizers

	switch {
	case o.isMissing:
		o.State = Missing
	case o.meta.DeletionTimestamp != nil:
		o.State, o.Deleted, o.Reason = Deleting, o.meta.DeletionTimestamp.Time, o.account([]string{"Deleting"})
	case status.FailureMessage != "":
		o.State, o.Reason = NotReady, "it has failed: "+secrets.OneLine(status.FailureMessage)
	default:
		o.State, o.Reason = o.readiness(status)
	}
}

// noStatus is the reason of an object that no controller has taken up.
const noStatus = "no controller has written its status"

// readiness goes by the conditions that sum an object up, and by the contract's flags if it has none of those.
func (o *Object) readiness(status objectStatus) (state, reason string) {
	if reason := o.account(slices.Concat(summaries, changes, []string{topologyCondition})); reason != "" {
		return NotReady, reason
	}
	flags := slices.Collect(maps.Values(status.Initialization))
	if status.Ready != nil && len(flags) == 0 {
		flags = append(flags, *status.Ready)
	}
	hasSummary := slices.ContainsFunc(o.Conditions, func(c Condition) bool { return slices.Contains(summaries, c.Type) })

	switch {
	case hasSummary, len(flags) > 0 && !slices.Contains(flags, false):
		return Ready, ""
	case len(flags) == 0 && !o.needsController():
		return "", ""
	case len(flags) == 0 && len(o.body.Status) <= len("{}"):
		return NotReady, noStatus
	}
	if reason := o.account(nil); reason != "" || len(flags) > 0 || o.rank() < lastRank {
		return NotReady, cmp.Or(reason, "its status does not say that it is ready, nor why not")
	}
	return Ready, ""
}

// account returns a condition that is amiss, among some types or among all for nil. One with a message comes first.
func (o *Object) account(types []string) (account string) {
	for _, c := range o.Conditions {
		isWanted := types == nil || slices.Contains(types, c.Type)
		if c.IsUnhealthy && isWanted {
			// Cluster API sums other conditions up as a list, which says it all.
			if list, isList := strings.CutPrefix(c.Message, "* "); isList {
				return strings.NewReplacer(": * ", ": ", " * ", "; ").Replace(list)
			} else if c.Message != "" {
				return c.String()
			}
			account = cmp.Or(account, c.String())
		}
	}
	return account
}

// needsController reports whether the Cluster waits for a controller's word on the object.
func (o *Object) needsController() bool {
	isReconciled := o.rank() < lastRank || o.isCore()
	return o.meta.UID != "" && isReconciled
}

// isCore reports whether the object is one of those by which the core drives the providers.
func (o *Object) isCore() bool {
	return o.ref.Is(manifest.ClusterGroup, "Cluster", "Machine", "MachineSet", "MachineDeployment", "MachinePool")
}

// addGaps makes the objects not ready in which the core still waits for something, whatever they say themselves.
func (t *Tree) addGaps(gaps []contract.Gap) {
	for _, gap := range gaps {
		if o := t.byKey[gap.Object.Key()]; o != nil && o.State != Deleting {
			o.gap, o.State, o.Reason = &gap, NotReady, "it "+gap.Lack
		}
	}
}

// StateOf returns the state of an object by its own account, and its reason for one other than ready.
func StateOf(live *manifest.Object, secrets *redact.Secrets) (state, reason string) {
	var read struct {
		Metadata metav1.ObjectMeta
		body
	}
	_ = live.Get(&read) // What is malformed counts as missing.
	o := &Object{node: node{ref: live.Ref(), meta: read.Metadata, body: read.body}}
	o.readState(secrets)
	return o.State, o.Reason
}
