package embedded

import (
	"context"
	"slices"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
)

// Crashed returns an error that names the first program which was started and has ended without being stopped, or nil.
// While another command starts or stops the cluster, that is for it to decide.
func (c *Cluster) Crashed() error {
	if files.IsLocked(c.lockFile()) {
		return nil
	}
	return c.firstCrash()
}

func (c *Cluster) firstCrash() error {
	for _, name := range programNames {
		if p := c.process(name); p.hasCrashed() {
			return p.endError()
		}
	}
	return nil
}

// Missing returns the programs that do not run while others do. A cluster of which none runs, as after a reboot, is
// merely stopped.
func (c *Cluster) Missing() []string {
	missing := slices.DeleteFunc(slices.Clone(programNames), func(name string) bool { return c.process(name).running() })
	if len(missing) == len(programNames) {
		return nil
	}
	return missing
}

// Revive starts again a program that has crashed. It leaves alone a cluster that was stopped or deleted. After a
// failure, what runs runs on.
func (c *Cluster) Revive(ctx context.Context) error {
	return c.locked(ctx, func() error {
		if c.firstCrash() == nil {
			return nil
		}
		return c.startMissing(ctx)
	})
}
