package cli

import (
	"bufio"
	"bytes"
	"cmp"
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
	"github.com/tilt-prepare/tilt-prepare/internal/inspect/logs"
	"github.com/tilt-prepare/tilt-prepare/internal/inspect/why"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/session"
	"github.com/tilt-prepare/tilt-prepare/internal/status"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/redact"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// explainEvery is the shortest time between two reports on the Clusters. With many, that takes a sixth of the time.
const explainEvery = 3 * time.Second

// lastRoundTimeout bounds the requests to the cluster once the command has ended.
const lastRoundTimeout = time.Minute

// artifacts collects what explains a command's run.
type artifacts struct {
	*app
	dir   string
	began time.Time
	// recording holds all that the controllers have logged, which may be more than the loop keeps.
	recording *logs.Recording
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

	c.recording = logs.Record(a.loop, c.dir)
	hasRun := false
	err := a.withLoop(ctx, timeout, func(report status.Report) error {
		session, err := a.session(ctx, "")
		if err != nil {
			return errors.Wrap(err, "--artifacts")
		}
		hasRun = true
		return c.around(ctx, session, func() error { return work(report) })
	})

	// The logs tell why a loop did not get ready.
	if !hasRun {
		last, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastRoundTimeout)
		defer cancel()
		var providers []string
		if session, failure := a.session(last, ""); failure == nil {
			c.recordPods(last, session)
			c.learnClusterSecrets(last, session)
			providers = session.Plan.ProviderNames()
		}
		c.report(c.writeLogs(providers))
	}
	return err
}

// recordPods adds the logs that are in the cluster to the recording. The context limits its requests.
func (c *artifacts) recordPods(ctx context.Context, session *session.Session) {
	for _, provider := range session.Plan.Providers {
		if !logsOnHost(session.Plan, &provider) {
			c.recording.AddPods(c.openLogs(ctx, session, []string{provider.Name}))
		}
	}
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
func (c *artifacts) around(ctx context.Context, session *session.Session, work func() error) error {
	// After Ctrl-C the artifacts are wanted as much as ever.
	last, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	c.recordPods(last, session)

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
			c.learnClusterSecrets(watching, session)
			_ = c.explainAll(watching, session) // The last round reports a failure.
			pause = max(explainEvery, 5*time.Since(began))
		}
	})

	outcome := work()
	stop()
	watchers.Wait()

	defer time.AfterFunc(lastRoundTimeout, cancel).Stop()
	c.learnClusterSecrets(last, session)
	now, _, err := checker.Look(last, session.Plan.Providers)
	err = stderrors.Join(err, c.writeCheck(newCheckReport(check.Merge(findings, now...), lack)))
	if outcome != exitCode(0) { //nolint:errorlint // The command's code is never wrapped.
		err = stderrors.Join(err, c.explainAll(last, session), c.writeReports())
	}
	c.report(stderrors.Join(err, c.writeLogs(session.Plan.ProviderNames())))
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
func (c *artifacts) explainAll(ctx context.Context, session *session.Session) error {
	client, err := session.Connect()
	if err != nil {
		return err
	}
	listed, err := client.Clusters(ctx, "", "")
	if len(listed) == 0 {
		return err
	}
	var clusters []manifest.Ref
	for _, cluster := range listed {
		clusters = append(clusters, manifest.Ref{Namespace: cluster.Namespace, Name: cluster.Name})
	}

	reports, err := c.explainClusters(ctx, session, client, clusters...)
	for _, report := range reports {
		cluster := report.Objects[0]
		name := "why-" + cluster.Namespace + "_" + cluster.Name
		if cluster.State == why.Deleting {
			name += "_deleting"
		}
		var page bytes.Buffer
		err = stderrors.Join(err, report.WritePage(&page))
		c.reports[name+".txt"], c.reports[name+".html"] = report.Text(), page.String()
	}
	return err
}

func (c *artifacts) write(name, text string) error {
	return files.Write(filepath.Join(c.dir, name), []byte(redact.Controls(text)), files.Private)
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

// writeLogs ends the recording, and writes what each controller has logged since the call began.
func (c *artifacts) writeLogs(providers []string) error {
	streams, err := c.recording.Stop()
	for _, provider := range providers {
		stream := cmp.Or(streams[provider], &logs.Stream{})
		err = stderrors.Join(err, c.writeLog("controller-"+provider+".log", stream))
	}
	for _, stream := range streams {
		stream.Close()
	}
	return err
}

func (c *artifacts) writeLog(name string, stream *logs.Stream) error {
	file, err := os.OpenFile(filepath.Join(c.dir, name), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, files.Private)
	if err != nil {
		return err
	}

	buffer, masker := bufio.NewWriter(file), c.secrets.Masker()
	for entry := range stream.Entries(context.Background()) {
		if entry.At.After(c.began) {
			entry.Mask(masker)
			fmt.Fprintln(buffer, redact.Controls(entry.Line(0)))
		}
	}
	return stderrors.Join(buffer.Flush(), file.Close())
}
