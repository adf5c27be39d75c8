package cli

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/pkg/errors"
	"github.com/spf13/cobra"

	"github.com/tilt-prepare/tilt-prepare/internal/status"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/up"
)

// upFlags are the flags of `up`.
type upFlags struct {
	debug, detach, inBackground bool
	timeout                     time.Duration
}

func (a *app) upCommand() *cobra.Command {
	var flags upFlags
	cmd := &cobra.Command{
		Use:   "up [-- TILT'S FLAGS]",
		Short: "Start the management cluster and your providers, and restart those on each save",
		Long: `up starts the management cluster, and runs Tilt on it. That is called the loop: each save restarts the controller.

In a provider's repo with no settings it needs only Go and Tilt: it runs the repo's providers and Cluster API on this
machine, against an embedded cluster, and writes nothing that git would show.`,
		Example: `  tilt-prepare up --debug
  tilt-prepare up --detach
  tilt-prepare up --cluster kind
  tilt-prepare up -- --port 10400`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 && cmd.ArgsLenAtDash() != 0 {
				return errors.Errorf("%q is not a flag of up; put Tilt's own arguments after --", args[0])
			}
			return nil
		},
		RunE: a.work(func(ctx context.Context, tiltArgs []string) error {
			if flags.detach {
				return a.upDetached(ctx, flags, tiltArgs)
			}
			a.warnOfIgnored("without --detach", outputFlag, "timeout")
			return a.up(ctx, flags, tiltArgs)
		}),
	}

	cmd.Flags().BoolVar(&flags.debug, "debug", false, "give each of the repo's providers a debug port, from 30000 up")
	cmd.Flags().BoolVarP(&flags.detach, "detach", "d", false, "run in the background, and return once all is ready or something has failed")
	cmd.Flags().DurationVar(&flags.timeout, "timeout", 0, "how long --detach waits; the loop keeps running afterwards (default: no limit)")
	cmd.Flags().BoolVar(&flags.inBackground, "in-background", false, "this is the process that --detach or exec has started")
	_ = cmd.Flags().MarkHidden("in-background") // The flag exists.
	return a.addFlags(cmd, allSharedFlags...)
}

// up runs the loop in this process.
func (a *app) up(ctx context.Context, flags upFlags, tiltArgs []string) error {
	u := &up.Up{Call: &a.Call, Debug: flags.debug, TiltArgs: tiltArgs}

	// Whoever has started this process reads its own words only for a while. The log has them too, and Tilt's.
	if flags.inBackground {
		outliveReader()
		u.TiltLog = files.AppendLog(a.Loop.LogFile())
		a.Log.To = io.MultiWriter(u.TiltLog, a.Log.To)
	}
	return u.Run(ctx)
}

// upDetached starts the loop in another process, and waits until it is ready or something has failed.
func (a *app) upDetached(ctx context.Context, flags upFlags, tiltArgs []string) error {
	args := append([]string{fmt.Sprint("--debug=", flags.debug), "--"}, tiltArgs...)
	background, err := up.Start(&a.Call, args...)
	if err != nil {
		return err
	}

	limited, cancel := status.WithTimeout(ctx, flags.timeout)
	defer cancel()
	report, waitErr := background.Wait(limited, a.Log)
	if ctx.Err() != nil {
		background.Stop()
		return ctx.Err()
	}
	if waitErr != nil && limited.Err() == nil {
		return waitErr
	}

	// After a timeout, the report says what was still being waited for.
	if err := a.printStatus(report); err != nil {
		return err
	}
	fmt.Fprintf(a.Log, "The loop runs until `tilt-prepare stop`. Its log is %s\n", a.Loop.LogFile())
	if waitErr == nil && !report.IsGreen() {
		return exitCode(exitFailed)
	}
	return waitErr
}
