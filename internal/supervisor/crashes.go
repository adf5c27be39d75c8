package supervisor

import "time"

const (
	maxRestartDelay = 30 * time.Second
	crashLoopAfter  = 3
	// stableAfter is the length of a run that makes earlier crashes irrelevant. It is longer than the five minutes
	// after which Cluster API's controllers give up on a cache.
	stableAfter  = 6 * time.Minute
	minProbation = 10 * time.Second
)

// crashes is the record of one binary's consecutive crashes.
type crashes struct {
	count int
	// afterReady counts those of a controller that had answered its probe, and longestRun is the longest of their runs.
	afterReady int
	longestRun time.Duration
}

func (c *crashes) record(run time.Duration, wasReady bool) {
	if run > stableAfter {
		*c = crashes{}
		return
	}
	c.count++
	if wasReady {
		c.afterReady++
		c.longestRun = max(c.longestRun, run)
	}
}

func (c *crashes) isLoop() bool { return c.count >= crashLoopAfter }

// restartDelay doubles with each crash, as the kubelet's does.
func (c *crashes) restartDelay() time.Duration {
	return min(time.Second<<min(max(c.count-1, 0), 5), maxRestartDelay)
}

// probation returns how long the next run must last to count as ready. Without it, a controller that crashes some
// seconds after each start would look healthy most of the time.
func (c *crashes) probation() time.Duration {
	if c.afterReady < 2 {
		return 0
	}
	return c.longestRun + max(minProbation, c.longestRun/2)
}
