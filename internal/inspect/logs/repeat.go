package logs

import "time"

const (
	// A failure is lasting once it has come fewestRepeats times over lastingAfter.
	fewestRepeats = 4
	lastingAfter  = 4 * time.Second
	// longestRequeue is the longest pause that does not end a young run. Controllers often try again after a minute.
	longestRequeue = 65 * time.Second
)

// Repeat is a run of one failure. A controller tries again at a fixed pace, or with pauses that double.
type Repeat struct {
	First, Last time.Time
	Count       int

	longestPause time.Duration
}

// Add notes the failure's next time. After too long a pause, that begins a new run.
func (r *Repeat) Add(at time.Time) {
	pause := at.Sub(r.Last)
	if r.Count == 0 || pause > max(longestRequeue, r.nextWithin()) {
		*r = Repeat{First: at, Last: at, Count: 1}
		return
	}
	r.Last, r.Count, r.longestPause = at, r.Count+1, max(r.longestPause, pause)
}

// nextWithin returns the time after the last failure by which the next would have come.
func (r *Repeat) nextWithin() time.Duration { return 2*r.longestPause + 3*time.Second }

// IsOver reports whether the next failure is overdue.
func (r *Repeat) IsOver() bool { return time.Since(r.Last) > r.nextWithin() }

// IsForgotten reports whether a next failure would begin a new run.
func (r *Repeat) IsForgotten() bool { return r.IsOver() && time.Since(r.Last) > longestRequeue }

// IsLasting reports whether the failure has come often and for long enough to be no accident, and is not over.
func (r *Repeat) IsLasting() bool {
	return r.Count >= fewestRepeats && r.Last.Sub(r.First) >= lastingAfter && !r.IsOver()
}
