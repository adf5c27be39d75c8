package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"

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

// logsFlags are the flags of `logs`.
type logsFlags struct {
	templateFlags
	onlyErrors, follow bool
}

func (a *app) logsCommand() *cobra.Command {
	var flags logsFlags
	cmd := &cobra.Command{
		Use: "logs [PROVIDER...]", Short: "Print the controllers' logs as one stream",
		Example: `  tilt-prepare logs --errors
  tilt-prepare logs core --cluster-name my-cluster --follow`,
		ValidArgsFunction: completeProvider,
		RunE: a.withSession(func(ctx context.Context, session *session.Session, names []string) error {
			for _, name := range names {
				if _, err := session.Provider(name); err != nil {
					return err
				}
			}
			if len(names) == 0 {
				names = session.Plan.ProviderNames()
			}
			if flags.clusterName == "" {
				a.warnOfIdle("without --cluster-name", "namespace")
			}
			return a.printLogs(ctx, session, slices.Compact(slices.Sorted(slices.Values(names))), flags)
		}),
	}

	flags.addSelection(cmd)
	cmd.Flags().BoolVar(&flags.onlyErrors, "errors", false, "only errors, also those that were logged as information")
	cmd.Flags().BoolVarP(&flags.follow, "follow", "f", false, "go on with new lines")
	return cmd
}

// printLogs prints the entries that the flags select. JSON has one on each line, since the stream may never end.
func (a *app) printLogs(ctx context.Context, session *session.Session, providers []string, flags logsFlags) error {
	a.learnClusterSecrets(ctx, session)
	stream := a.openLogs(ctx, session, providers)
	defer stream.Close()
	width := 0
	for _, name := range providers {
		width = max(width, len(name))
	}

	subject := logs.Subject{Namespace: flags.namespace, Cluster: flags.clusterName, Names: map[string]bool{}}
	var treeRead time.Time
	for read := 0; ; {
		if subject.Cluster != "" && time.Since(treeRead) > treeEvery {
			if err := readSubject(ctx, session, &subject); err != nil && treeRead.IsZero() {
				fmt.Fprintf(a.log, "Warning: the objects of %s are known only from the log, because: %v\n", subject.Cluster, err)
			}
			treeRead = time.Now()
		}

		masker := a.secrets.Masker()
		for entry := range stream.Entries(ctx) {
			if read++; flags.onlyErrors && entry.Level != logs.Error || subject.Cluster != "" && !subject.Concerns(entry) {
				continue
			}
			entry.Mask(masker)
			if err := a.printEntry(entry, width); err != nil {
				return err
			}
		}
		if !flags.follow || ctx.Err() != nil {
			if read == 0 && ctx.Err() == nil {
				fmt.Fprintln(a.log, "No controller has logged anything yet.")
			}
			return ctx.Err()
		}
		time.Sleep(followEvery)
	}
}

func (a *app) printEntry(entry *logs.Entry, width int) error {
	if a.output == "json" {
		return json.NewEncoder(a.out).Encode(entry)
	}
	_, err := fmt.Fprintln(a.out, entry.Line(width))
	return err
}

// learnClusterSecrets has the credentials in the cluster's Secrets masked from now on. Logs are read also while the cluster
// is down, and are then masked with the fingerprints that the watcher has published.
func (a *app) learnClusterSecrets(ctx context.Context, session *session.Session) {
	if client, err := session.Connect(); err == nil {
		logs.ReadSecrets(ctx, client, &a.secrets)
	}
}

// readSubject gives a subject the objects that its Cluster has now.
func readSubject(ctx context.Context, session *session.Session, subject *logs.Subject) error {
	client, err := session.Connect()
	if err != nil {
		return err
	}
	ctx, cancel := kube.WithApplyTimeout(ctx, session.Plan.Cluster.ApplyTimeout)
	defer cancel()
	cluster, err := template.FindCluster(ctx, client, session.Plan, template.Selection{Namespace: subject.Namespace, ClusterName: subject.Cluster})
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

// openLogs returns the stream of some providers' logs, whether they run on the host or in pods.
func (a *app) openLogs(ctx context.Context, session *session.Session, providers []string) *logs.Stream {
	stream := &logs.Stream{}
	for _, name := range providers {
		provider := session.Plan.Provider(name)
		if logsOnHost(session.Plan, provider) {
			stream.AddStored(a.loop, name)
		} else if client, err := session.Connect(); err == nil {
			stream.AddPods(ctx, client, provider)
		} else {
			fmt.Fprintf(a.log, "Warning: the log of %s cannot be read: %v\n", name, err)
		}
	}
	return stream
}

// logsOnHost reports whether a provider's log is among the loop's files, and not in the cluster.
func logsOnHost(p *plan.Plan, provider *plan.Provider) bool {
	return provider.OnHost() || p.Cluster.Embedded
}
