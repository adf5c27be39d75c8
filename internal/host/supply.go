package host

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/deploy"
	"github.com/tilt-prepare/tilt-prepare/internal/loop"
)

// supplyEvery is the time between two looks at the user's files from which CRDs were supplied, and at denied watches.
const supplyEvery = time.Second

// runBinary runs one binary until it or the context ends. It starts it anew whenever it has got a CRD or a role that it
// lacked, since a controller may ask only once, or after a long pause.
func (c *controller) runBinary(ctx context.Context) error {
	c.supplier.Provider = c.runner.Provider
	c.refreshSupplied(ctx)
	if !c.hasLeftOutCRDs {
		c.warnIf(ctx, c.supplyLeftOut(ctx))
		c.hasLeftOutCRDs = true
	}

	for {
		runCtx, cancel := context.WithCancel(ctx)
		ended, supplied := make(chan error, 1), c.supplier.Supplied()
		go func() { ended <- c.run(runCtx, supplied) }()

		var err error
		var isSupplied, hasEnded bool
		for tick := time.Tick(supplyEvery); !isSupplied && !hasEnded; {
			select {
			case err = <-ended:
				hasEnded = true
			case <-c.log.asked:
			case <-tick:
				c.refreshSupplied(ctx)
				isSupplied = c.reviewDenials(ctx)
			}
			if ctx.Err() != nil {
				isSupplied = false
			} else if !isSupplied {
				isSupplied = c.supplyAsked(ctx)
			}
		}
		cancel()
		if !hasEnded {
			<-ended
		}

		if !isSupplied {
			return c.explain(ctx, err)
		}
		fmt.Fprintf(c.runner.Log, "Restarting %s, now that it has what it lacked.\n", c.runner.Provider.Name)
		c.runner.Step.Set(loop.Starting, "")
		c.hasStartedWatches = false
	}
}

// forgetSupplies makes the next start look again for the CRDs that the controller lacks.
func (c *controller) forgetSupplies() {
	c.supplier = &deploy.CRDSupplier{Client: c.client, Log: c.runner.Log}
	c.hasLeftOutCRDs, c.hasStartedWatches = false, false
}

// canSupply fails unless the controller may be supplied with CRDs. Another cluster may be shared, and a CRD is never
// taken away again.
func (c *controller) canSupply() error {
	switch r := c.runner; {
	case !r.Plan.Cluster.Embedded:
		return errors.New("that is only done on the embedded cluster")
	case r.Provider.Module != nil:
		return errors.New("that is not done for Cluster API's own providers")
	}
	return nil
}

// supplyLeftOut supplies the repo's own CRDs and aggregated roles, if its manifests have no CRD.
func (c *controller) supplyLeftOut(ctx context.Context) error {
	if c.canSupply() != nil {
		return nil
	}
	_, err := c.supplier.Supply(ctx, deploy.NeededCRD{})
	return err
}

// supplyAsked supplies what the controller has newly asked for, and reports whether that was anything.
func (c *controller) supplyAsked(ctx context.Context) (isSupplied bool) {
	unmet := c.log.answerLacks(func(need deploy.NeededCRD) error {
		if err := c.canSupply(); err != nil {
			return err
		}
		isChanged, err := c.supplier.Supply(ctx, need)
		isSupplied = isSupplied || isChanged
		return err
	})

	// The next start asks again for what is still missing.
	for _, each := range unmet {
		if !isSupplied && ctx.Err() == nil {
			fmt.Fprintf(c.runner.Log, "\nWarning: %s needs %v.\n", c.runner.Provider.Name, each)
		}
	}
	return isSupplied
}

// reviewDenials warns of the watches that stay denied, and reports whether one of those is now allowed.
func (c *controller) reviewDenials(ctx context.Context) bool {
	certain, isLifted := c.log.reviewDenials(func(d denial) (bool, error) {
		// The role that grants it may only have been deleted, and then it is about to be applied again.
		if deleted, err := c.findDeleted(ctx); len(deleted) > 0 || err != nil {
			return false, cmp.Or(err, errObjectsDeleted)
		}
		return c.client.Denies(ctx, d)
	})
	for _, each := range certain {
		c.warnIf(ctx, each)
	}
	return isLifted
}

func (c *controller) refreshSupplied(ctx context.Context) {
	if c.canSupply() == nil {
		c.warnIf(ctx, c.supplier.Refresh(ctx))
	}
}

// warnIf logs an error that does not stop the controller.
func (c *controller) warnIf(ctx context.Context, err error) {
	if err != nil && ctx.Err() == nil {
		fmt.Fprintf(c.runner.Log, "Warning: %v\n", err)
	}
}
