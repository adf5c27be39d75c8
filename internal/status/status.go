// Package status judges how a loop stands. It compares what each step has done with what is on disk now, and asks
// Tilt only what Tilt alone knows: that a step is running or disabled, or that something which is not ours has failed.
//
// It never prepares, so the answer does not depend on the environment of whoever asks.
package status

import (
	"context"
	"io"
	"slices"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/pod"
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

	// isOnItsWay is set if anything is building or starting.
	isOnItsWay bool
	// isDoubtful is set if the state may only show that Tilt has not noticed a change yet.
	isDoubtful bool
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
	r.isOnItsWay, r.isDoubtful = r.isOnItsWay || v.isOnItsWay(), r.isDoubtful || v.isDoubtful
	isWorst = slices.Index(severity, v.state) > slices.Index(severity, r.State)
	if isWorst {
		r.State = v.state
	}
	return isWorst
}

// IsSettled reports whether nothing is on its way.
func (r Report) IsSettled() bool { return !r.isOnItsWay }

// IsDecided reports whether nothing is on its way, or something has failed.
func (r Report) IsDecided() bool {
	return r.IsSettled() || r.State == loop.Stale || r.State == loop.Failed
}

// IsGreen reports whether all is ready, or held by a debugger.
func (r Report) IsGreen() bool { return r.State == loop.Ready || r.State == loop.Paused }

// Judge looks at one loop.
type Judge struct {
	Loop loop.Loop
	// AskPod returns the status of the supervisor in a provider's pod, and whether that has the installed binary. If it
	// is nil, Tilt is believed.
	AskPod func(context.Context, *plan.Provider) (status supervisor.Status, isCurrent bool, err error)

	tilt live.API
}

// NewJudge returns one that reaches pods through the loop's own kubeconfig.
func NewJudge(l loop.Loop) *Judge {
	var client *kube.Client
	askPod := func(ctx context.Context, provider *plan.Provider) (supervisor.Status, bool, error) {
		if client == nil {
			record := l.Record()
			connected, err := kube.ConnectTo(record.Kubeconfig, record.Context, io.Discard)
			if err != nil {
				return supervisor.Status{}, false, err
			}
			client = connected
		}
		return pod.Ask(ctx, client, l.Dir, provider)
	}
	return &Judge{Loop: l, AskPod: askPod}
}

// Look returns how the loop stands now.
func (j *Judge) Look(ctx context.Context) Report {
	report, _ := j.look(ctx)
	return report
}

func (j *Judge) look(ctx context.Context) (Report, []missed) {
	record, isRunning := j.Loop.Running()
	if !isRunning {
		// A Tilt that was started a moment ago has not loaded the Tiltfile yet.
		return Report{State: loop.Stopped, Providers: []Provider{}, isDoubtful: true}, nil
	}

	report := Report{State: loop.Ready, Kubeconfig: record.Kubeconfig, TiltURL: record.Tilt.URL(), Providers: []Provider{}}
	v := &view{loop: j.Loop, load: j.Loop.Load(), askPod: j.AskPod}
	var err error
	switch {
	case record.Phase != "":
		err = errors.New(record.Phase)
	case record.Up.PID != 0 && !record.Up.Alive():
		err = errors.New("stopping")
	default:
		v.tilt, err = j.tilt.Resources(ctx, record.Tilt)
		err = errors.Wrap(err, "Tilt does not answer yet")
	}
	if err != nil {
		report.include(onItsWay(err.Error()))
		report.Message = err.Error()
		return report, nil
	}

	v.fill(ctx, &report)
	v.includeTemplates(&report)
	return report, v.missed
}
