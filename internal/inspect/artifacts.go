package inspect

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	stderrors "errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/tilt-prepare/tilt-prepare/internal/inspect/check"
	"github.com/tilt-prepare/tilt-prepare/internal/inspect/logs"
	"github.com/tilt-prepare/tilt-prepare/internal/inspect/why"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/session"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/redact"
)

// explainEvery is the shortest time between two reports on the Clusters. With many, that takes a sixth of the time.
const explainEvery = 3 * time.Second

// lastRoundTimeout bounds the requests to the cluster once the command has ended.
const lastRoundTimeout = time.Minute

// Artifacts collects what explains a command's run.
type Artifacts struct {
	call  *session.Call
	dir   string
	began time.Time
	// recording holds all that the controllers have logged, which may be more than the loop keeps.
	recording *logs.Recording
	// reports has the last report on each Cluster, by the names of its files.
	reports map[string]string
	// isWatching is set once the command has begun.
	isWatching bool
}

// BeginArtifacts removes the artifacts of an earlier run from a folder, and starts to record the controllers' logs.
func BeginArtifacts(call *session.Call, dir string) (*Artifacts, error) {
	// Only our own files go, since a test suite may keep its artifacts in the same folder.
	c := &Artifacts{call: call, dir: filepath.Join(dir, "tilt-prepare"), began: time.Now(), reports: map[string]string{}}
	if err := c.clear(); err != nil {
		return nil, err
	}
	c.recording = logs.Record(call.Loop, c.dir)
	return c, nil
}

// WriteLogsUnlessDone writes the logs if Watch was never reached. They tell why the loop did not get ready.
func (c *Artifacts) WriteLogsUnlessDone(ctx context.Context) {
	if c.isWatching {
		return
	}
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastRoundTimeout)
	defer cancel()

	var providers []string
	if s, err := c.call.Session(last, ""); err == nil {
		c.recordPods(last, s)
		learnClusterSecrets(last, s)
		providers = s.Plan.ProviderNames()
	}
	c.report(c.writeLogs(providers))
}

// recordPods adds the logs that are in the cluster to the recording. The context limits its requests.
func (c *Artifacts) recordPods(ctx context.Context, s *session.Session) {
	for _, provider := range s.Plan.Providers {
		if !logsOnHost(s.Plan, &provider) {
			c.recording.AddPods(OpenLogs(ctx, s, []string{provider.Name}))
		}
	}
}

// clear removes the files of an earlier run, and nothing else.
func (c *Artifacts) clear() error {
	err := os.MkdirAll(c.dir, 0o700)
	for _, entry := range files.ListOrEmpty(c.dir) {
		for _, pattern := range []string{"controller-*.log", "why-*.txt", "why-*.html", "check.txt", "check.json"} {
			if isOurs, _ := filepath.Match(pattern, entry.Name()); isOurs {
				err = stderrors.Join(err, os.Remove(filepath.Join(c.dir, entry.Name())))
			}
		}
	}
	return err
}

// Watch looks at the loop while the command runs, since a test deletes its Clusters before it ends, and their faults with
// them. finish writes the artifacts.
func (c *Artifacts) Watch(ctx context.Context) (finish func(hasFailed bool), err error) {
	s, err := c.call.Session(ctx, "")
	if err != nil {
		return nil, err
	}
	c.isWatching = true

	// After Ctrl-C the artifacts are wanted as much as ever.
	last, cancel := context.WithCancel(context.WithoutCancel(ctx))
	c.recordPods(last, s)

	checker, lack := newChecker(s)
	var findings []check.Finding
	var watchers sync.WaitGroup
	watching, stop := context.WithCancel(ctx)
	watchers.Go(func() {
		findings = checker.Follow(watching, func() check.Subject { return subjectOf(s) }, io.Discard)
	})
	watchers.Go(func() { c.keepExplaining(watching, s) })

	return func(hasFailed bool) {
		stop()
		watchers.Wait()

		defer cancel()
		defer time.AfterFunc(lastRoundTimeout, cancel).Stop()
		learnClusterSecrets(last, s)
		now, _, err := checker.Look(last, subjectOf(s))
		err = stderrors.Join(err, c.writeCheck(newCheckReport(checker, subjectOf(s), check.Merge(findings, now...), lack)))
		checker.Close()
		if hasFailed {
			err = stderrors.Join(err, c.explainAll(last, s), c.writeReports())
		}
		c.report(stderrors.Join(err, c.writeLogs(s.Plan.ProviderNames())))
	}, nil
}

// keepExplaining takes reports on the Clusters until the context ends.
func (c *Artifacts) keepExplaining(ctx context.Context, s *session.Session) {
	pause := explainEvery
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}

		began := time.Now()
		learnClusterSecrets(ctx, s)
		_ = c.explainAll(ctx, s) // The last round reports a failure.
		pause = max(explainEvery, 5*time.Since(began))
	}
}

// report says where the artifacts are. Their failure does not change the command's exit code.
func (c *Artifacts) report(err error) {
	if err != nil {
		fmt.Fprintf(c.call.Log, "Warning: some artifacts are missing, because: %v\n", err)
	}
	fmt.Fprintf(c.call.Log, "The artifacts are in %s.\n", c.dir)
}

// explainAll takes a report on each Cluster. One that is being deleted keeps its report from before that too.
func (c *Artifacts) explainAll(ctx context.Context, s *session.Session) error {
	client, err := s.Connect()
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

	reports, err := explainClusters(ctx, s, client, clusters...)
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

func (c *Artifacts) write(name, text string) error {
	return files.Write(filepath.Join(c.dir, name), []byte(redact.Controls(text)), files.Private)
}

func (c *Artifacts) writeReports() (err error) {
	for name, text := range c.reports {
		err = stderrors.Join(err, c.write(name, text))
	}
	return err
}

func (c *Artifacts) writeCheck(report CheckReport) error {
	data, err := json.MarshalIndent(report, "", "  ")
	if err != nil {
		return err
	}
	return stderrors.Join(c.write("check.json", string(data)+"\n"), c.write("check.txt", report.Text()))
}

// writeLogs ends the recording, and writes what each controller has logged since the call began.
func (c *Artifacts) writeLogs(providers []string) error {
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

func (c *Artifacts) writeLog(name string, stream *logs.Stream) error {
	file, err := os.OpenFile(filepath.Join(c.dir, name), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, files.Private)
	if err != nil {
		return err
	}

	buffer, masker := bufio.NewWriter(file), c.call.Secrets.Masker()
	for entry := range stream.Entries(context.Background()) {
		if entry.At.After(c.began) {
			entry.Mask(masker)
			fmt.Fprintln(buffer, redact.Controls(entry.Line(0)))
		}
	}
	return stderrors.Join(buffer.Flush(), file.Close())
}
