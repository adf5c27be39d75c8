package inspect

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/cluster/embedded"
	"github.com/tilt-prepare/tilt-prepare/internal/inspect/check"
	"github.com/tilt-prepare/tilt-prepare/internal/inspect/logs"
	"github.com/tilt-prepare/tilt-prepare/internal/inspect/why"
	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/session"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
)

// subjectOf returns what a checker looks at in a session's plan.
func subjectOf(s *session.Session) check.Subject {
	return check.Subject{Providers: s.Plan.Providers, Templates: s.Plan.Templates, Ignored: s.Plan.Ignored}
}

// newChecker returns a checker of the session's loop, and what that cannot check, or "". It reads only the logs that
// are on the host, since each look at a pod's costs two requests.
func newChecker(s *session.Session) (checker *check.Checker, lack string) {
	checker = &check.Checker{
		Controllers: func() map[string]check.Controller { return controllersOf(s.Loop()) },
		OpenLog: func(ctx context.Context, name string) *logs.Stream {
			if provider := s.Loop().Load().Provider(name); provider == nil || !logsOnHost(s.Plan, provider) {
				return nil
			}
			stream := &logs.Stream{}
			stream.AddStored(s.Loop(), name)
			return stream
		},
		Applied: s.Loop().ProviderObjects, DenialsFile: s.Loop().DenialsFile(), Secrets: s.Secrets,
	}

	client, err := s.Connect()
	if err != nil {
		return checker, "what the controllers do, since " + err.Error()
	}
	checker.Client = client
	if checker.Audit, err = auditLog(s); err != nil {
		return checker, "hot loops, and denied and refused requests, since " + err.Error()
	}
	return checker, ""
}

// controllersOf returns what the loop knows of each provider's process.
func controllersOf(l loop.Loop) map[string]check.Controller {
	load, controllers := l.Load(), map[string]check.Controller{}
	for _, provider := range load.Providers {
		parts := loop.PartsOf(load.Resources, provider.Name)
		switch {
		case parts.Run != nil:
			run := l.Step(parts.Run.Name)
			controllers[provider.Name] = check.Controller{Launched: run.Launched, MetricsURL: run.Metrics}

		// A pod's process starts after its apply, and again after each build.
		case parts.Apply != nil && provider.HasWorkloads:
			times := []time.Time{l.Step(parts.Apply.Name).At}
			if parts.Build != nil {
				times = append(times, l.Step(parts.Build.Name).EndedAt)
			}
			controllers[provider.Name] = check.Controller{Launched: slices.MaxFunc(times, time.Time.Compare)}
		}
	}
	return controllers
}

// auditLog opens the audit log of the session's cluster, or says why there is none.
func auditLog(s *session.Session) (*files.LogReader, error) {
	if !s.Plan.Cluster.Embedded {
		return nil, errors.New("only the embedded cluster has an audit log")
	}
	path := embedded.Of(s.Loop().Dir, s.Log).AuditLog()
	if _, err := os.Stat(path); err != nil {
		return nil, errors.New("the cluster has no audit log until it starts again, after `tilt-prepare stop` and `tilt-prepare cluster stop`")
	}
	return files.OpenLog(path), nil
}

// Check looks for faults, and waits for as long as one is in doubt.
func Check(ctx context.Context, s *session.Session) (CheckReport, error) {
	checker, lack := newChecker(s)
	defer checker.Close()
	if checker.Client != nil && checker.Client.AskReady(ctx) != nil {
		checker.Close()
		checker.Client, checker.Audit = nil, nil
		lack = "the requests and the objects, since the cluster does not answer; `tilt-prepare up` starts it"
	}
	if checker.Client != nil {
		learnClusterSecrets(ctx, s)
		checker.OpenLog = func(ctx context.Context, name string) *logs.Stream { return OpenLogs(ctx, s, []string{name}) }
	}

	findings, err := checker.Decide(ctx, subjectOf(s), s.Log)
	return newCheckReport(checker, subjectOf(s), findings, lack), err
}

// FollowPanics returns a function that gives the panics of the controllers' present processes. Each call reads only what has
// been logged since the last, and does not wait. stop closes the logs.
func FollowPanics(s *session.Session) (panics func(context.Context) []check.Finding, stop func()) {
	checker := &check.Checker{
		Controllers: func() map[string]check.Controller { return controllersOf(s.Loop()) },
		OpenLog:     func(ctx context.Context, name string) *logs.Stream { return OpenLogs(ctx, s, []string{name}) },
		Secrets:     s.Secrets,
	}
	return func(ctx context.Context) []check.Finding {
		findings := checker.LookAtLogs(ctx, subjectOf(s))
		return slices.DeleteFunc(findings, func(f check.Finding) bool { return f.Check != "panic" || f.IsIgnoredBy(s.Plan.Ignored) })
	}, checker.Close
}

// Follow starts the part of `watch` that inspects: it serves the page of `why`, logs each fault as it arises, and keeps
// the fingerprints of the cluster's Secrets. stop ends that.
func Follow(ctx context.Context, s *session.Session) (stop func(), err error) {
	address, stopServing, err := why.Serve(s.Loop().PageFile())
	if err != nil {
		return nil, err
	}
	s.Step.Update(func(step *loop.Step) { step.PageURL = address })

	checker, lack := newChecker(s)
	if lack != "" {
		fmt.Fprintf(s.Log, "Not checked: %s.\n", lack)
	}
	if checker.Client != nil {
		checker.Client.Log = io.Discard // The watch of the cluster tells of its outages.
	}

	ctx, cancel := context.WithCancel(ctx)
	var followers sync.WaitGroup
	followers.Go(func() {
		defer checker.Close()
		checker.Follow(ctx, func() check.Subject {
			load := s.Loop().Load()
			return check.Subject{Providers: load.Providers, Templates: s.Plan.Templates, Ignored: load.Ignored}
		}, s.Log)
	})
	if client, err := s.Connect(); err == nil { // The watch of the cluster reports the failure.
		followers.Go(func() { logs.PublishSecrets(ctx, client, s.Loop().ClusterSecrets()) })
	}

	return func() {
		cancel()
		followers.Wait()
		stopServing()
	}, nil
}
