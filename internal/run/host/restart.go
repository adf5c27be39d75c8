package host

import (
	"context"
	"crypto/rand"
	"os"
	"syscall"
	"time"

	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/model/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/supervisor"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
)

// binaryPoll is how often a running controller's binary is looked at. Tilt would notice a new one only after 200 ms,
// and would end the debugger with the process.
const binaryPoll = 20 * time.Millisecond

// controller is a provider's process on this machine, from one binary to the next.
type controller struct {
	*Runner
	client *kube.Client
	// lacking is the process's log.
	lacking *needs
	// binary is the file that was last started, and process is nil while none runs.
	binary  os.FileInfo
	process *supervisor.Process
}

// askTiltToStart changes the file that Tilt watches for a controller that is not running.
func (r *Runner) askTiltToStart() error {
	return files.Write(r.dir().InstalledFile(r.Provider.Name), []byte(rand.Text()), files.Public)
}

// hasNewBinary reports whether a build has replaced the binary that was last started.
func (c *controller) hasNewBinary() bool {
	return isReplaced(c.dir().HostBinary(c.Provider.Name), c.binary)
}

func isReplaced(path string, was os.FileInfo) bool {
	now, err := os.Stat(path)
	return err == nil && was != nil && !os.SameFile(now, was)
}

// untilNewBinary returns a context that ends when the binary that is there now is replaced.
func (c *controller) untilNewBinary(ctx context.Context) (context.Context, context.CancelFunc) {
	path := c.dir().HostBinary(c.Provider.Name)
	binary, _ := os.Stat(path) // Starting reports one that is missing.
	c.binary = binary
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		for ctx.Err() == nil && !isReplaced(path, binary) {
			time.Sleep(binaryPoll)
		}
	}()
	return ctx, cancel
}

// start applies what the binary needs, and starts it in place of any that runs.
func (c *controller) start(ctx context.Context, objects []*manifest.Object) (*launch, error) {
	if c.process != nil && !c.process.HasDebugger() {
		c.stop()
	}
	// A process that is kept for its debugger holds its ports.
	t, err := c.resolve(ctx, c.client, c.process == nil)
	if err != nil {
		return nil, err
	}
	if err := c.applyIfStale(ctx, c.client, t); err != nil {
		return nil, err
	}
	e, err := c.prepareLaunch(ctx, c.client, t, objects)
	if err != nil {
		return nil, err
	}
	config := e.config
	config.Log = c.lacking
	if c.process != nil && c.process.Reload(config, c.lacking.forget) {
		return e, nil
	}
	c.stop()
	c.lacking.forget()
	c.process, err = supervisor.Start(config)
	return e, err
}

func (c *controller) stop() {
	if c.process != nil {
		c.process.Stop(syscall.SIGTERM)
		c.process = nil
	}
}
