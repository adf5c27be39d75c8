package host

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/supervisor"
)

const (
	// stateEvery is the time between two looks at a controller that is not ready.
	stateEvery = 200 * time.Millisecond
	// healthEvery is the time for which an answer of the controller's is believed.
	healthEvery = 5 * time.Second
	// watchesStart is the time that a controller is given to start its watches, which come after its health check.
	watchesStart = 2 * time.Second
)

// monitor tells the loop and the log how a controller stands, from when it has first answered.
type monitor struct {
	name    string
	process *supervisor.Process
	step    *loop.Reporter
	log     io.Writer
	// said is the controller's own log.
	said *controllerLog
	// watchesStarted is when it has had the time to ask for the CRDs that it lacks.
	watchesStarted time.Time

	// answered is when the controller last did. It is zero for one that a debugger has held since its start.
	answered time.Time
	// isUnhealthy is set if it has failed its last check.
	isUnhealthy bool
	// trial keeps a controller that has been crashing from counting as ready, and lastCrash says how it last ended.
	trial     supervisor.Trial
	lastCrash string

	// state and message are the last that were reported, and isAnnounced is set once the log has said "is ready".
	state       loop.State
	message     string
	isAnnounced bool
}

// newMonitor returns the monitor of a controller that has just answered. One that may lack CRDs is given a moment to
// say so, though not after each save.
func (c *controller) newMonitor(l *launch, mayLackCRDs bool) *monitor {
	r := c.runner
	m := &monitor{name: r.Provider.Name, process: c.process, step: r.Step, log: r.Log, said: c.log}
	if mayLackCRDs && !c.hasStartedWatches {
		m.watchesStarted = time.Now().Add(watchesStart)
	}
	c.hasStartedWatches = true

	r.Step.Update(func(step *loop.Step) {
		step.Probe, step.Child = l.target.endpoint.HealthURL(), loop.ProcessOf(c.process.Child())
		step.Metrics = l.target.endpoint.MetricsURL()
		m.trial, m.lastCrash = step.Crashes.TrialOf(c.started), step.Message
	})
	if m.trial.Reason != "" {
		fmt.Fprintf(m.log, "%s: %s.\n", m.name, m.trial.Reason)
	}
	return m
}

// look reports the controller's state, if that has changed.
func (m *monitor) look(ctx context.Context) {
	state, message := m.find(ctx)
	isSame := state == m.state && message == m.message
	if isSame || ctx.Err() != nil {
		return
	}
	m.step.Set(state, message)

	if !m.isAnnounced && state == loop.Ready {
		fmt.Fprintf(m.log, "%s is ready.\n", m.name)
		m.isAnnounced = true
	}

	if state == loop.Failed && m.state != loop.Failed && m.isUnhealthy {
		fmt.Fprintf(m.log, "Warning: %s is not ready: %s.\n", m.name, message)
	}

	// Stepping through the code changes the place, and should not fill the log.
	if state == loop.Paused && m.state != loop.Paused {
		fmt.Fprintf(m.log, "%s is paused: %s.\n", m.name, message)
	}
	m.state, m.message = state, message
}

// untilNextLook returns how long the state may be left alone. A controller that is ready needs only its next health
// check, since its log and its debugger tell of all else.
func (m *monitor) untilNextLook() time.Duration {
	if m.state == loop.Ready {
		return healthEvery - time.Since(m.answered)
	}
	return stateEvery
}

func (m *monitor) find(ctx context.Context) (_ loop.State, message string) {
	if m.process.Paused() != "" || time.Since(m.answered) >= healthEvery {
		paused, err := m.process.Health(ctx)
		m.isUnhealthy = err != nil
		switch {
		case errors.As(err, new(supervisor.LastingError)):
			return loop.Failed, err.Error()
		case err != nil && m.answered.IsZero():
			return loop.Starting, err.Error()
		case err != nil:
			return loop.Starting, "it no longer answers: " + err.Error()
		case paused != "":
			return loop.Paused, paused
		}
		m.answered = time.Now()
	}

	if state, message := m.said.waitsFor(time.Now()); state != "" {
		return state, message
	}
	if time.Now().Before(m.trial.Until) {
		return loop.Failed, m.trial.Reason + "\n" + m.lastCrash
	}
	if time.Now().Before(m.watchesStarted) {
		return loop.Starting, "it is starting its watches"
	}
	return loop.Ready, ""
}
