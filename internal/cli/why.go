package cli

import (
	"bytes"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tilt-prepare/tilt-prepare/internal/inspect/why"
	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/session"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/template"
)

func (a *app) whyCommand() *cobra.Command {
	var flags templateFlags
	var link bool
	cmd := &cobra.Command{
		Use:   "why [CLUSTER]",
		Short: "Say why a Cluster, by default the newest, is not ready or does not go away",
		Example: `  tilt-prepare why
  tilt-prepare why my-cluster --output html > why.html`,
		Args: cobra.MaximumNArgs(1),
		RunE: a.withSession(func(ctx context.Context, session *session.Session, args []string) error {
			a.takeClusterArgument(&flags, args)
			a.learnClusterSecrets(ctx, session)
			report, err := a.explainCluster(ctx, session, flags.selection(""))
			switch {
			case err != nil:
				return err
			case link:
				a.warnOfIdle("beside --link", outputFlag)
				return a.linkPage(report)
			case a.output == "html":
				return report.WritePage(a.out)
			}
			return a.print(report, report.Text())
		}),
	}

	flags.addSelection(cmd)
	cmd.Flags().BoolVar(&link, "link", false, "write the page, and print the text and the page's address")
	return cmd
}

// explainCluster returns the report on the newest Cluster of a selection.
func (a *app) explainCluster(ctx context.Context, session *session.Session, selection template.Selection) (*why.Report, error) {
	client, err := session.Connect()
	if err != nil {
		return nil, err
	}
	ctx, cancel := kube.WithApplyTimeout(ctx, session.Plan.Cluster.ApplyTimeout)
	defer cancel()
	cluster, err := template.FindCluster(ctx, client, session.Plan, selection)
	if err != nil {
		return nil, err
	}

	reports, err := a.explainClusters(ctx, session, client, cluster)
	if err != nil {
		return nil, err
	}
	return reports[0], nil
}

// explainClusters returns the reports on some Clusters, and an error for each that has none.
func (a *app) explainClusters(ctx context.Context, session *session.Session, client *kube.Client, clusters ...manifest.Ref) ([]*why.Report, error) {
	sources := why.Sources{Client: client, Plan: session.Plan, Loop: a.judge().Look(ctx), Secrets: &a.secrets}
	for i, provider := range sources.Loop.Providers {
		// A provider is starting also while Tilt only loads again, and its controller then goes on.
		if step := a.loop.ControllerStep(provider.Name); provider.State == loop.Starting && step.State == loop.Ready && !step.Ended {
			sources.Loop.Providers[i].State = loop.Ready
		}
	}
	sources.Logs = a.openLogs(ctx, session, session.Plan.ProviderNames())
	defer sources.Logs.Close()
	audit, lack := a.auditLog(session.Plan)
	if sources.Audit = audit; lack == nil {
		defer audit.Close()
	}

	reports, err := sources.Explain(ctx, clusters...)
	if lack != nil {
		for _, report := range reports {
			report.Lacks = append(report.Lacks, "which controller has made each write, since "+lack.Error())
		}
	}
	return reports, err
}

// linkPage writes a report's page to the loop's own file, and prints where a browser finds it.
func (a *app) linkPage(report *why.Report) error {
	var page bytes.Buffer
	if err := report.WritePage(&page); err != nil {
		return err
	}
	if err := files.Write(a.loop.PageFile(), page.Bytes(), files.Private); err != nil {
		return err
	}
	_, err := fmt.Fprintf(a.out, "%s\nThe page: %s\n", report.Text(), a.loop.PageURL())
	return err
}
