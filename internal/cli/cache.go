package cli

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/tilt-prepare/tilt-prepare/internal/cluster/embedded"
	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
)

func (a *app) cacheCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "cache", Short: "List the downloads and tools that all projects share",
		Example: "  tilt-prepare cache\n  tilt-prepare cache --output json\n  tilt-prepare cache prune", Args: rejectUnknownCommand,
		RunE: a.onCache(workdir.ListCache, "The cache has %s in %s.\n"),
	}
	prune := &cobra.Command{
		Use: "prune", Short: "Remove the entries that have not been used for 30 days, unless a cluster or a running loop needs them",
		Example: "  tilt-prepare cache prune", Args: cobra.NoArgs,
		RunE: a.onCache(workdir.PruneCache, "Removed %s from %s.\n"),
	}
	cmd.AddCommand(a.addFlags(prune, outputFlag))
	return a.addFlags(cmd, outputFlag)
}

// onCache returns a command's work on the user's cache, which needs no working directory. It prints the entries that act
// returns, and then summary with their size and the cache's path.
func (a *app) onCache(act func(needed []string) ([]workdir.CacheEntry, error), summary string) func(*cobra.Command, []string) error {
	return func(*cobra.Command, []string) error {
		needed := loop.PathsInUse()
		for _, tool := range embedded.NeededTools() {
			needed = append(needed, workdir.UserCache("tools", tool))
		}

		entries, err := act(needed)
		if err == nil || len(entries) > 0 {
			err = errors.Join(err, a.print(entries, cacheText(entries, summary)))
		}
		if err != nil {
			return failure{err}
		}
		return nil
	}
}

func cacheText(entries []workdir.CacheEntry, summary string) string {
	if len(entries) == 0 {
		return fmt.Sprintf(summary, "no entries", workdir.UserCache())
	}

	size := func(bytes int64) string { return fmt.Sprintf("%.1f MB", float64(bytes)/1e6) }
	rows, total := [][]string{{"ENTRY", "SIZE", "LAST USED"}}, int64(0)
	for _, entry := range entries {
		used := entry.LastUsed.Format(time.DateOnly)
		if entry.InUse {
			used += ", in use"
		}
		rows, total = append(rows, []string{entry.Name, size(entry.Bytes), used}), total+entry.Bytes
	}
	return table(rows) + "\n" + fmt.Sprintf(summary, size(total), workdir.UserCache())
}
