package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tilt-prepare/tilt-prepare/internal/inspect"
	"github.com/tilt-prepare/tilt-prepare/internal/inspect/logs"
	"github.com/tilt-prepare/tilt-prepare/internal/session"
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
		RunE: a.withSession(func(ctx context.Context, s *session.Session, names []string) error {
			for _, name := range names {
				if _, err := s.Provider(name); err != nil {
					return err
				}
			}
			if len(names) == 0 {
				names = s.Plan.ProviderNames()
			}
			if flags.clusterName == "" {
				a.warnOfIgnored("without --cluster-name", "namespace")
			}
			return a.printLogs(ctx, s, slices.Compact(slices.Sorted(slices.Values(names))), flags)
		}),
	}

	flags.addSelection(cmd)
	cmd.Flags().BoolVar(&flags.onlyErrors, "errors", false, "print only errors, including those that were logged as information")
	cmd.Flags().BoolVarP(&flags.follow, "follow", "f", false, "keep printing new lines")
	return a.addFlags(cmd, allSharedFlags...)
}

// printLogs prints the entries that the flags select. JSON has one on each line, since the stream may never end.
func (a *app) printLogs(ctx context.Context, s *session.Session, providers []string, flags logsFlags) error {
	width := 0
	for _, name := range providers {
		width = max(width, len(name))
	}

	query := inspect.LogQuery{
		Providers: providers, Namespace: flags.namespace, Cluster: flags.clusterName, OnlyErrors: flags.onlyErrors, Follow: flags.follow,
	}
	return inspect.ReadLogs(ctx, s, query, func(entry *logs.Entry) error {
		if a.output == "json" {
			return json.NewEncoder(a.out).Encode(entry)
		}
		_, err := fmt.Fprintln(a.out, entry.Line(width))
		return err
	})
}
