package status

import (
	"context"
	"slices"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/loop"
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
	isWorst = slices.Index(severity, v.state) > slices.Index(severity, r.State)
	if isWorst {
		r.State = v.state
	}
	return isWorst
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
	// AskPod returns the status of the supervisor in a provider's pod, and whether that has the installed binary. If it
	// is nil, Tilt is believed.
	AskPod func(context.Context, *plan.Provider) (status supervisor.Status, isCurrent bool, err error)
	// AskCluster fails unless the API server is ready. If it is nil, the watcher's last look is believed.
	AskCluster func(context.Context) error

	tilt live.API
}

// NewObserver returns an observer that reaches the cluster and its pods through the loop's own kubeconfig.
func NewObserver(l loop.Loop) *Observer {
	cluster := &loopCluster{loop: l}
	return &Observer{Loop: l, AskPod: cluster.askPod, AskCluster: cluster.askReady}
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
	v := &view{loop: o.Loop, record: record, load: o.Loop.Load(), askPod: o.AskPod, askCluster: o.AskCluster}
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
		if record.Owner().IsSuspended() || record.Tilt.IsSuspended() {
			found = failed("it is suspended, as by Ctrl-Z; continue it with `fg`, or end it with `tilt-prepare stop`")
		}
		report.include(found)
		report.Message = found.message
		return report, nil
	}

	v.fill(ctx, &report)
	v.includeTemplates(&report)

	// A command that cannot store its step looks like one that Tilt has not started.
	if len(v.missed) > 0 {
		if err := o.Loop.CheckRoom(); err != nil {
			report.include(failed(err.Error()))
			report.Message, report.isInProgress = err.Error(), false
		}
	}
	return report, v.missed
}
