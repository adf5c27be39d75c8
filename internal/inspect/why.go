package inspect

import (
	"bytes"
	"context"
	"time"

	"github.com/tilt-prepare/tilt-prepare/internal/inspect/why"
	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/session"
	"github.com/tilt-prepare/tilt-prepare/internal/status"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/template"
)

// Why returns the report on the newest Cluster of a selection.
func Why(ctx context.Context, s *session.Session, selection template.Selection) (*why.Report, error) {
	learnClusterSecrets(ctx, s)
	client, err := s.Connect()
	if err != nil {
		return nil, err
	}
	ctx, cancel := kube.WithApplyTimeout(ctx, s.Plan.Cluster.ApplyTimeout)
	defer cancel()
	cluster, err := template.FindCluster(ctx, client, s.Plan, selection)
	if err != nil {
		return nil, err
	}

	reports, err := explainClusters(ctx, s, client, cluster)
	if err != nil {
		return nil, err
	}
	return reports[0], nil
}

// explainClusters returns the reports on some Clusters, and an error for each that has none.
func explainClusters(ctx context.Context, s *session.Session, client *kube.Client, clusters ...manifest.Ref) ([]*why.Report, error) {
	sources := why.Sources{Client: client, Plan: s.Plan, Loop: status.NewObserver(s.Loop()).Look(ctx), Secrets: s.Secrets}
	controllers := controllersOf(s.Loop())
	sources.Launched = map[string]time.Time{}
	for i, provider := range sources.Loop.Providers {
		sources.Launched[provider.Name] = controllers[provider.Name].Launched
		// A provider is starting also while Tilt only loads again, and its controller then goes on.
		if step := s.Loop().ControllerStep(provider.Name); provider.State == loop.Starting && step.State == loop.Ready && !step.Ended {
			sources.Loop.Providers[i].State = loop.Ready
		}
	}
	sources.Logs = OpenLogs(ctx, s, s.Plan.ProviderNames())
	defer sources.Logs.Close()
	audit, lack := auditLog(s)
	sources.Audit = audit
	if lack == nil {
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

// WritePage writes a report's page to the loop's own file, and returns where a browser finds it.
func WritePage(l loop.Loop, report *why.Report) (address string, err error) {
	var page bytes.Buffer
	if err := report.WritePage(&page); err != nil {
		return "", err
	}
	return l.PageURL(), files.Write(l.PageFile(), page.Bytes(), files.Private)
}
