package cli

import (
	"context"
	"fmt"
	"os/exec"

	"github.com/spf13/cobra"

	"github.com/tilt-prepare/tilt-prepare/internal/status"
	"github.com/tilt-prepare/tilt-prepare/internal/up"
)

// exitNotFound is the shell's exit code for a command that is not there.
const exitNotFound = 127

func (a *app) execCommand() *cobra.Command {
	// Standard output is the command's.
	run := up.Exec{Call: &a.Call, ShowStatus: func(report status.Report) { fmt.Fprint(a.Log, statusText(report)) }}
	cmd := &cobra.Command{
		Use:   "exec -- COMMAND [ARGUMENT...]",
		Short: "Run a command against your providers, starting them first and stopping them afterwards if necessary",
		Long: `exec runs a command once the loop is ready, and exits with the command's exit code.

If no loop runs in this folder, it starts one as up does, and stops it afterwards. The command gets KUBECONFIG for the
management cluster, TILT_PORT, and the paths of two configurations: TILT_PREPARE_E2E_CONFIG for Cluster API's e2e
framework, and TILT_PREPARE_CLUSTERCTL_CONFIG for clusterctl.`,
		Example: `  tilt-prepare exec -- go test ./test/e2e
  tilt-prepare exec --timeout 20m -- kubectl get clusters`,
		Args: cobra.MinimumNArgs(1),
		RunE: a.work(func(ctx context.Context, args []string) error {
			// A mistyped command should not cost the start of a loop.
			if _, err := exec.LookPath(args[0]); err != nil {
				fmt.Fprintln(a.Log, "Error:", err)
				return exitCode(exitNotFound)
			}
			code, err := run.Run(ctx, args)
			if err != nil {
				return err
			}
			return exitCode(code)
		}),
	}

	cmd.Flags().SetInterspersed(false)
	cmd.Flags().DurationVar(&run.Timeout, "timeout", 0, "how long to wait for the loop, not for the command (default: no limit)")
	cmd.Flags().StringVar(&run.ArtifactsDir, "artifacts", "", "a folder for the controllers' logs, the findings of check and, after a failure, the reports of why")
	return a.addFlags(cmd, targetFlags...)
}
