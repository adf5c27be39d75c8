package cli

import (
	"bytes"
	"context"
	stderrors "errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/inspect/check"
	"github.com/tilt-prepare/tilt-prepare/internal/inspect/why"
	"github.com/tilt-prepare/tilt-prepare/internal/loop/status"
	"github.com/tilt-prepare/tilt-prepare/internal/run"
	"github.com/tilt-prepare/tilt-prepare/internal/run/template"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// explainEvery is the shortest time between two reports on the Clusters. With many, that takes a sixth of the time.
const explainEvery = 3 * time.Second

// artifacts collects what explains a command's run.
type artifacts struct {
	*app
	dir   string
	began time.Time
	// reports has the last report on each Cluster, by the names of its files.
	reports map[string]string
}

// withArtifacts is withLoop for a command whose artifacts go into a folder.
func (a *app) withArtifacts(ctx context.Context, dir string, timeout time.Duration, work func(status.Report) error) error {
	// Only our own files go, since a test suite may keep its artifacts in the same folder.
	c := &artifacts{app: a, dir: filepath.Join(dir, "tilt-prepare"), began: time.Now(), reports: map[string]string{}}
	if err := c.clear(); err != nil {
		return errors.Wrap(err, "--artifacts")
	}

	hasRun := false
	err := a.withLoop(ctx, timeout, func(report status.Report) error {
		hasRun = true
		return c.around(ctx, func() error { return work(report) })
	})

	// The logs tell why a loop did not get ready.
	if !hasRun && ctx.Err() == nil {
		if session, failure := a.session(ctx, ""); failure == nil {
			c.report(c.writeLogs(ctx, session))
		}
	}
	return err
}

// clear removes the files of an earlier run, and nothing else.
func (c *artifacts) clear() error {
	err := os.MkdirAll(c.dir, 0o700)
	entries, _ := os.ReadDir(c.dir)
	for _, entry := range entries {
		for _, pattern := range []string{"controller-*.log", "why-*.txt", "why-*.html", "check.txt", "check.json"} {
			if isOurs, _ := filepath.Match(pattern, entry.Name()); isOurs {
				err = stderrors.Join(err, os.Remove(filepath.Join(c.dir, entry.Name())))
			}
		}
	}
	return err
}

// around watches the loop during some work, and then writes the artifacts. A test deletes its Clusters before it ends,
// and their faults with them.
func (c *artifacts) around(ctx context.Context, work func() error) error {
	session, err := c.session(ctx, "")
	if err != nil {
		return errors.Wrap(err, "--artifacts")
	}
	checker, lack := c.checker(session)
	var findings []check.Finding
	var watchers sync.WaitGroup
	watching, stop := context.WithCancel(ctx)
	watchers.Go(func() {
		findings = checker.Follow(watching, func() []plan.Provider { return session.Plan.Providers }, io.Discard)
	})
	watchers.Go(func() {
		for pause := explainEvery; ; {
			select {
			case <-watching.Done():
				return
			case <-time.After(pause):
			}
			began := time.Now()
			_ = c.explainAll(watching, session) // The last round reports a failure.
			pause = max(explainEvery, 5*time.Since(began))
		}
	})

	outcome := work()
	stop()
	watchers.Wait()

	// After Ctrl-C they are wanted as much as ever.
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	now, _, err := checker.Look(last, session.Plan.Providers)
	err = stderrors.Join(err, c.writeLogs(last, session), c.writeCheck(newCheckReport(check.Merge(findings, now...), lack)))
	if outcome != exitCode(0) { //nolint:errorlint // The command's code is never wrapped.
		err = stderrors.Join(err, c.explainAll(last, session), c.writeReports())
	}
	c.report(err)
	return outcome
}

// report says where the artifacts are. Their failure does not change the command's exit code.
func (c *artifacts) report(err error) {
	if err != nil {
		fmt.Fprintf(c.log, "Warning: some artifacts are missing, because: %v\n", err)
	}
	fmt.Fprintf(c.log, "The artifacts are in %s.\n", c.dir)
}

// explainAll takes a report on each Cluster. One that is being deleted keeps its report from before that too.
func (c *artifacts) explainAll(ctx context.Context, session *run.Session) error {
	client, err := session.Connect()
	if err != nil {
		return err
	}
	clusters, err := client.Clusters(ctx, "", "")
	for _, cluster := range clusters {
		report, failure := c.explainCluster(ctx, session, template.Selection{Namespace: cluster.Namespace, ClusterName: cluster.Name})
		if failure != nil {
			err = stderrors.Join(err, failure)
			continue
		}

		name := "why-" + cluster.Namespace + "_" + cluster.Name
		if report.Objects[0].State == why.Deleting {
			name += "_deleting"
		}
		var page bytes.Buffer
		err = stderrors.Join(err, report.WritePage(&page))
		c.reports[name+".txt"], c.reports[name+".html"] = report.Text(), page.String()
	}
	return err
}

func (c *artifacts) write(name, text string) error {
	return files.Write(filepath.Join(c.dir, name), []byte(c.secrets.Hide(text)), files.Private)
}

func (c *artifacts) writeReports() (err error) {
	for name, text := range c.reports {
		err = stderrors.Join(err, c.write(name, text))
	}
	return err
}

func (c *artifacts) writeCheck(report checkReport) error {
	var data bytes.Buffer
	return stderrors.Join(printJSON(&data, report), c.write("check.json", data.String()), c.write("check.txt", report.text()))
}

// writeLogs writes what each controller has logged since the call began.
func (c *artifacts) writeLogs(ctx context.Context, session *run.Session) (err error) {
	for _, name := range session.Plan.ProviderNames() {
		var text bytes.Buffer
		stream := c.openLogs(ctx, session, []string{name})
		for entry := range stream.Entries(ctx) {
			if entry.At.After(c.began) {
				fmt.Fprintln(&text, entry.Line(0))
			}
		}
		stream.Close()
		err = stderrors.Join(err, c.write("controller-"+name+".log", text.String()))
	}
	return err
}
