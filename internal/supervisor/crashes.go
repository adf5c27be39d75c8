package supervisor

import (
	"fmt"
	"time"
)

// CrashLoopAfter is the number of ends in a row from which a controller, or a container, counts as crashing. Many end
// once or twice while they wait for another's CRDs.
const CrashLoopAfter = 3

const (
	maxRestartDelay = 30 * time.Second
	// stableAfter is the length of a run that makes earlier crashes irrelevant. It is longer than the five minutes
	// after which Cluster API's controllers give up on a cache.
	stableAfter  = 6 * time.Minute
	minProbation = 10 * time.Second
)

// Crashes is the record of one binary's consecutive crashes.
type Crashes struct {
	Count int
	// AfterReady counts those of a controller that had answered its probe, and LongestRun is the longest of their runs.
	AfterReady int
	LongestRun time.Duration
}

// Record counts the end of a run. One that was long enough clears the count instead.
func (c *Crashes) Record(run time.Duration, wasReady bool) {
	if run > stableAfter {
		*c = Crashes{}
		return
	}
	c.Count++
	if wasReady {
		c.AfterReady++
		c.LongestRun = max(c.LongestRun, run)
	}
}

// Trial is the time for which a controller that has been crashing must run before it counts as ready.
type Trial struct {
	Until time.Time
	// Reason says so. It is "" for a controller that is ready as soon as it answers.
	Reason string
}

// TrialOf returns the trial of a run that began at a time.
func (c *Crashes) TrialOf(started time.Time) Trial {
	probation := c.Probation()
	if probation == 0 {
		return Trial{Until: started}
	}
	const format = "the controller has crashed %d times in a row, so it must run for %s to count as ready"
	return Trial{Until: started.Add(probation), Reason: fmt.Sprintf(format, c.Count, probation.Round(time.Second))}
}

func (c *Crashes) isLoop() bool { return c.Count >= CrashLoopAfter }

// KeepsCrashing reports whether starting the binary again has not helped.
func (c *Crashes) KeepsCrashing() bool { return c.Count > 1 }

// RestartDelay doubles with each crash, as the kubelet's does.
func (c *Crashes) RestartDelay() time.Duration {
	return min(time.Second<<min(max(c.Count-1, 0), 5), maxRestartDelay)
}

// Probation returns how long the next run must last to count as ready. Without it, a controller that crashes some
// seconds after each start would look healthy most of the time.
func (c *Crashes) Probation() time.Duration {
	if c.AfterReady < 2 {
		return 0
	}
	return c.LongestRun + max(minProbation, c.LongestRun/2)
}
