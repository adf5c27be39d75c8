package status

import (
	"cmp"
	"context"
	"slices"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/supervisor"
	"github.com/tilt-prepare/tilt-prepare/internal/tilt/live"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// Report is how a loop stands. It is what `status --output json` prints.
type Report struct {
	// State is the worst of the providers' and of all else that the loop runs.
	State loop.State `json:"state"`
	// Message is about that else: the Tiltfile, the cluster or an addon.
	Message    string     `json:"message"`
	Kubeconfig string     `json:"kubeconfig"`
	TiltURL    string     `json:"tilt_url"`
	Providers  []Provider `json:"providers"`

	// isInProgress is set if anything is building or starting.
	isInProgress bool
	// isUnconfirmed is set if the state may only show that Tilt has not noticed a change yet.
	isUnconfirmed bool
	// unanswered is the message of a verdict that only waits for an answer, or "".
	unanswered string
	// toRestore has an object for each step whose objects are about to be applied again.
	toRestore []manifest.Instance
	// lacksOnlyTemplates is set if nothing is on its way but the templates' resources.
	lacksOnlyTemplates bool
}

// Provider is how one provider stands.
type Provider struct {
	Name      string     `json:"name"`
	State     loop.State `json:"state"`
	Message   string     `json:"message"`
	DebugPort int        `json:"debug_port"`
}

// severity has the states from the best to the worst.
var severity = []loop.State{loop.Ready, loop.Paused, loop.Starting, loop.Building, loop.Stale, loop.Failed, loop.Stopped}

// include makes a verdict count for the whole loop, and reports whether it is the worst so far.
func (r *Report) include(v verdict) (isWorst bool) {
	r.isInProgress, r.isUnconfirmed = r.isInProgress || v.isInProgress(), r.isUnconfirmed || v.isUnconfirmed
	if v.isUnanswered {
		r.unanswered = cmp.Or(r.unanswered, v.message)
	}
	isWorst = slices.Index(severity, v.state) > slices.Index(severity, r.State)
	if isWorst {
		r.State = v.state
	}
	return isWorst
}

// giveUp makes a loop that is on its way a failed one.
func (r *Report) giveUp(message string) {
	r.include(failed(message))
	r.Message, r.isInProgress, r.isUnconfirmed = message, false, false
}

// IsSettled reports whether nothing is on its way.
func (r Report) IsSettled() bool { return !r.isInProgress }

// IsDecided reports whether nothing is on its way, or something has failed.
func (r Report) IsDecided() bool {
	return r.IsSettled() || r.State == loop.Stale || r.State == loop.Failed
}

// IsGreen reports whether all is ready, or held by a debugger.
func (r Report) IsGreen() bool { return r.State == loop.Ready || r.State == loop.Paused }

// Observer looks at one loop.
type Observer struct {
	Loop loop.Loop
	Asks Asks

	tilt live.API
}

// Asks says who is asked besides the steps and Tilt. A verdict that is shown to a user needs all of them.
type Asks struct {
	// Cluster fails unless the API server is ready. Deleted, which goes with it, returns the objects that it has lost.
	Cluster func(context.Context) error
	Deleted func(context.Context, []manifest.Instance) ([]kube.Deleted, error)
	// Pod returns the status of the supervisor in a provider's pod, and whether that has the installed binary.
	Pod func(context.Context, *plan.Provider) (status supervisor.Status, isCurrent bool, err error)
	// Processes is set to ask the commands and the controllers on this machine.
	Processes bool
}

// NewObserver returns an observer that reaches the cluster and its pods through the loop's own kubeconfig.
func NewObserver(l loop.Loop) *Observer {
	cluster := &loopCluster{loop: l}
	return &Observer{Loop: l, Asks: Asks{Cluster: cluster.askReady, Deleted: cluster.findDeleted, Pod: cluster.askPod, Processes: true}}
}

// Look returns how the loop stands now.
func (o *Observer) Look(ctx context.Context) Report {
	report, _ := o.look(ctx)
	return report
}

func (o *Observer) look(ctx context.Context) (Report, []missed) {
	record, isRunning := o.Loop.Running()
	if !isRunning {
		// A Tilt that was started a moment ago has not loaded the Tiltfile yet.
		return Report{State: loop.Stopped, Providers: []Provider{}, isUnconfirmed: true}, nil
	}

	report := Report{State: loop.Ready, Kubeconfig: record.Kubeconfig, TiltURL: record.Tilt.URL(), Providers: []Provider{}}
	v := &view{loop: o.Loop, record: record, load: o.Loop.Load(), asks: o.Asks}
	var err error
	switch {
	case record.Phase != "":
		err = errors.New(record.Phase)
	case record.Up.PID != 0 && !record.Up.Alive():
		err = errors.New("stopping")
	default:
		v.tilt, err = o.tilt.Resources(ctx, record.Tilt)
		err = errors.Wrap(err, "Tilt does not answer yet")
	}
	if err != nil {
		found := inProgress(err.Error())
		found.isUnanswered = record.Phase == ""
		if record.Owner().IsSuspended() || record.Tilt.IsSuspended() {
			found = failed("it is suspended, as by Ctrl-Z; continue it with `fg`, or end it with `tilt-prepare stop`")
		}
		report.include(found)
		report.Message = found.message
		return report, nil
	}

	v.fill(ctx, &report)
	v.includeTemplates(&report)
	report.toRestore = v.toRestore

	// A command that cannot store its step looks like one that Tilt has not started.
	if len(v.missed) > 0 {
		if err := o.Loop.CheckRoom(); err != nil {
			report.giveUp(err.Error())
		}
	}
	return report, v.missed
}
