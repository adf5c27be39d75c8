package inspect

import (
	"context"
	"fmt"
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/tilt-prepare/tilt-prepare/internal/inspect/logs"
	"github.com/tilt-prepare/tilt-prepare/internal/inspect/why"
	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/session"
	"github.com/tilt-prepare/tilt-prepare/internal/template"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

const (
	// followEvery is the time between two looks for new lines.
	followEvery = 200 * time.Millisecond
	// treeEvery is the time after which a followed Cluster's tree is read again, for its new objects.
	treeEvery = 5 * time.Second
)

// LogQuery selects entries of the controllers' logs.
type LogQuery struct {
	Providers []string
	// Cluster, if it is set, selects the entries about that Cluster's objects. Namespace may be "".
	Namespace, Cluster string
	OnlyErrors         bool
	// Follow goes on with new entries until the context ends.
	Follow bool
}

// ReadLogs gives each entry that a query selects, masked, to a function.
func ReadLogs(ctx context.Context, s *session.Session, query LogQuery, take func(*logs.Entry) error) error {
	learnClusterSecrets(ctx, s)
	stream := OpenLogs(ctx, s, query.Providers)
	defer stream.Close()

	subject := logs.Subject{Namespace: query.Namespace, Cluster: query.Cluster, Names: map[string]bool{}}
	var treeRead time.Time
	isEmpty := true
	err := wait.PollUntilContextCancel(ctx, followEvery, true, func(ctx context.Context) (isDone bool, _ error) {
		if subject.Cluster != "" && time.Since(treeRead) > treeEvery {
			if err := readSubject(ctx, s, &subject); err != nil && treeRead.IsZero() {
				fmt.Fprintf(s.Log, "Warning: the objects of %s are known only from the log, because: %v\n", subject.Cluster, err)
			}
			treeRead = time.Now()
		}

		masker := s.Secrets.Masker()
		for entry := range stream.Entries(ctx) {
			isEmpty = false
			if query.OnlyErrors && entry.Level != logs.Error {
				continue
			}
			if subject.Cluster != "" && !subject.Concerns(entry) {
				continue
			}
			entry.Mask(masker)
			if err := take(entry); err != nil {
				return false, err
			}
		}
		return !query.Follow, ctx.Err()
	})

	if err == nil && isEmpty {
		fmt.Fprintln(s.Log, "No controller has logged anything yet.")
	}
	return err
}

// learnClusterSecrets has the credentials in the cluster's Secrets masked from now on. Logs are read also while the cluster
// is down, and are then masked with the fingerprints that the watcher has published.
func learnClusterSecrets(ctx context.Context, s *session.Session) {
	if client, err := s.Connect(); err == nil {
		logs.ReadSecrets(ctx, client, s.Secrets)
	}
}

// readSubject gives a subject the objects that its Cluster has now.
func readSubject(ctx context.Context, s *session.Session, subject *logs.Subject) error {
	client, err := s.Connect()
	if err != nil {
		return err
	}
	ctx, cancel := kube.WithApplyTimeout(ctx, s.Plan.Cluster.ApplyTimeout)
	defer cancel()
	cluster, err := template.FindCluster(ctx, client, s.Plan, template.Selection{Namespace: subject.Namespace, ClusterName: subject.Cluster})
	if err != nil {
		return err
	}

	tree, err := why.ReadTree(ctx, client, cluster)
	if err == nil {
		subject.Namespace = cluster.Namespace
		maps.Copy(subject.Names, tree.Subject().Names)
	}
	return err
}

// OpenLogs returns the stream of some providers' logs, whether they run on the host or in pods.
func OpenLogs(ctx context.Context, s *session.Session, providers []string) *logs.Stream {
	stream := &logs.Stream{}
	for _, name := range providers {
		provider := s.Plan.Provider(name)
		if logsOnHost(s.Plan, provider) {
			stream.AddStored(s.Loop(), name)
		} else if client, err := s.Connect(); err == nil {
			stream.AddPods(ctx, client, provider)
		} else {
			fmt.Fprintf(s.Log, "Warning: the log of %s cannot be read: %v\n", name, err)
		}
	}
	return stream
}

// logsOnHost reports whether a provider's log is among the loop's files, and not in the cluster.
func logsOnHost(p *plan.Plan, provider *plan.Provider) bool {
	return provider.OnHost() || p.Cluster.Embedded
}
