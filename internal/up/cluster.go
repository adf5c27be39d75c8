package up

import (
	"cmp"
	"context"
	"fmt"

	"github.com/kballard/go-shellquote"
	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/cluster"
	"github.com/tilt-prepare/tilt-prepare/internal/cluster/embedded"
	"github.com/tilt-prepare/tilt-prepare/internal/cluster/kind"
	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare"
	"github.com/tilt-prepare/tilt-prepare/internal/session"
	"github.com/tilt-prepare/tilt-prepare/plan"
	"github.com/tilt-prepare/tilt-prepare/settings"
)

// ensureCluster makes sure that the management cluster runs. It returns its kubeconfig, or "" for the user's own.
func (u *Up) ensureCluster(ctx context.Context, s *settings.Settings) (kubeconfig string, err error) {
	own := u.Embedded()
	switch {
	case u.target.IsUsers:
		return "", nil
	case u.target.IsEmbedded:
		if err := u.Loop.ClaimCluster(); err != nil {
			return "", err
		}
		return own.Kubeconfig(), own.Borrow(ctx)
	case own.Exists():
		fmt.Fprintln(u.Log, "Note: this runs on kind, though the folder has an embedded cluster. For that one, "+
			"pass --cluster embedded, or set `management_cluster: embedded`.")
	}

	if err := kind.New(s, u.Log).Up(ctx); err != nil {
		return "", fmt.Errorf("%w\nTo run with no container engine, pass --cluster embedded", err)
	}
	return "", nil
}

// ClusterSettings reads the settings alone, since a cluster needs no provider, and prints their warnings.
func ClusterSettings(c *session.Call) (*settings.Settings, error) {
	_, options := c.PlanTarget(session.ToUse)
	project, err := prepare.OpenSettings(options)
	if err != nil {
		return nil, err
	}
	for _, warning := range project.Settings.Findings {
		fmt.Fprintln(c.Log, "Warning:", warning)
	}
	return project.Settings, nil
}

// managementCluster returns the cluster that `cluster up` and `cluster down` act on. It fails if the call names another.
func managementCluster(c *session.Call) (cluster.Cluster, error) {
	// The embedded cluster needs no settings, so a mistake in them does not keep it from being named.
	if c.Flags.Cluster == settings.ClusterEmbedded || c.Flags.KubeContext == plan.EmbeddedContext {
		return c.Embedded(), nil
	}
	s, err := ClusterSettings(c)
	if err != nil {
		return nil, err
	}
	if s.ManagementCluster == settings.ClusterEmbedded {
		return c.Embedded(), nil
	}

	if named, own := c.Flags.KubeContext, kind.Context(s.KindClusterName); named != "" && named != own {
		const format = "--kube-context names %s, but this would act on %s; leave it out, or set kind_cluster_name"
		return nil, session.UsageError{Err: errors.Errorf(format, named, own)}
	}
	if s.ManagementCluster == "" && c.Embedded().Exists() {
		fmt.Fprintln(c.Log, "Note: this is for kind. For the folder's embedded cluster, pass --cluster embedded.")
	}
	return kind.New(s, c.Log), nil
}

// StartCluster creates and starts the management cluster. It returns its kubeconfig, or "" for the user's own.
func StartCluster(ctx context.Context, c *session.Call) (kubeconfig string, err error) {
	if err := c.Loop.FollowMove(ctx, c.Log); err != nil {
		return "", err
	}
	management, err := managementCluster(c)
	if err != nil {
		return "", err
	}

	if own, isEmbedded := management.(*embedded.Cluster); isEmbedded {
		if err := c.Loop.ClaimCluster(); err != nil {
			return "", err
		}
		return own.Kubeconfig(), own.Up(ctx)
	}
	if err := management.Up(ctx); err != nil {
		return "", err
	}
	return "", c.Loop.ForgetContext()
}

// StopCluster stops the embedded cluster. It reads no settings, so that a mistake in them leaves nothing running.
func StopCluster(ctx context.Context, c *session.Call) error {
	if err := c.Loop.FollowMove(ctx, c.Log); err != nil {
		return err
	}
	switch {
	case c.Flags.Cluster == settings.ClusterKind || c.Flags.NameAnotherContext():
		return session.UsageError{Err: errors.New("only the embedded cluster can be stopped; a kind cluster can only be deleted")}
	case !c.Embedded().Exists():
		return errors.New("this folder has no embedded cluster, and a kind cluster cannot be stopped, only deleted")
	}

	if err := refuseWhileUp(c.Loop); err != nil {
		return err
	}
	return c.Embedded().Stop(ctx)
}

// DeleteCluster deletes the management cluster. Without force, it refuses one that still manages Clusters.
func DeleteCluster(ctx context.Context, c *session.Call, force bool) error {
	if err := c.Loop.FollowMove(ctx, c.Log); err != nil {
		return err
	}
	if err := refuseWhileUp(c.Loop); err != nil {
		return err
	}
	management, err := managementCluster(c)
	if err != nil {
		return err
	}

	err = management.Down(ctx, force)
	var refusal cluster.StillManages
	if errors.As(err, &refusal) {
		refusal.Exec = execCommandFor(c, management)
		return refusal
	}
	if err != nil {
		return err
	}
	return c.Loop.ForgetContext()
}

// execCommandFor returns the command line with which `exec` runs on a cluster, with the settings that a call has.
func execCommandFor(c *session.Call, management cluster.Cluster) string {
	name := settings.ClusterKind
	if _, isEmbedded := management.(*embedded.Cluster); isEmbedded {
		name = settings.ClusterEmbedded
	}

	args := []string{"tilt-prepare", "exec", "--cluster", name}
	if _, options := c.PlanTarget(session.ToUse); options.SettingsFile != "" {
		args = append(args, "--tilt-settings-file", cmp.Or(c.Flags.SettingsFile, options.SettingsFile))
	}
	return shellquote.Join(args...)
}

func refuseWhileUp(l loop.Loop) error {
	if record, isRunning := l.Running(); isRunning && record.Up.PID != 0 {
		return errors.New("`tilt-prepare up` is running on the cluster; stop that with Ctrl-C first, or with `tilt-prepare stop`")
	}
	return nil
}
