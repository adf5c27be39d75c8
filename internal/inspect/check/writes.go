package check

import (
	"maps"
	"slices"
	"time"

	"github.com/tilt-prepare/tilt-prepare/internal/inspect/logs"
)

var (
	// An object is busy once it has been written for hotAfter, with no pause longer than longestPause.
	hotAfter     = 12 * time.Second
	longestPause = 5500 * time.Millisecond
)

// fewestWrites keeps a handful of writes from counting as a loop.
const fewestWrites = 6

// object names what a request has written, in any version.
type object struct{ group, resource, namespace, name string }

// streak is the writes to one object since its last long pause.
type streak struct {
	object
	// version is the one that was last written.
	version     string
	first, last time.Time
	// byUser counts the writes.
	byUser map[string]int
}

func (s *streak) count() (sum int) {
	for _, count := range s.byUser {
		sum += count
	}
	return sum
}

func (s *streak) isBusy() bool {
	return s.last.Sub(s.first) >= hotAfter && s.count() >= fewestWrites
}

// writers returns the users who have a fair share in the streak.
func (s *streak) writers() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.byUser)), func(user string) bool { return s.byUser[user]*10 < s.count() })
}

// writes holds the streaks that are going on.
type writes struct {
	streaks map[object]*streak
	// all counts the writes, and others those to objects that were not busy. They are what may provoke an honest controller.
	all, others int
	// verdicts has the outcome of the last sample for each group of busy objects.
	verdicts map[string]verdict
}

// isExempt reports whether a write says nothing of a controller's progress. Leases and events are meant to be written all
// the time, and a review stores nothing.
func isExempt(r logs.AuditedRequest) bool {
	return r.Resource == "leases" || r.Resource == "events" || r.Group == "authorization.k8s.io" || r.Group == "authentication.k8s.io"
}

func (w *writes) note(r logs.AuditedRequest, now time.Time) {
	if !r.IsWrite() || isExempt(r) || now.Sub(r.At) > 5*hotAfter {
		return
	}
	w.all++
	if r.Name == "" {
		w.others++
		return
	}

	if w.streaks == nil {
		w.streaks = map[object]*streak{}
	}
	key := object{r.Group, r.Resource, r.Namespace, r.Name}
	s := w.streaks[key]
	if s == nil || r.At.Sub(s.last) > longestPause {
		s = &streak{object: key, first: r.At, byUser: map[string]int{}}
		w.streaks[key] = s
	}
	s.version, s.last = r.Version, r.At
	s.byUser[r.User]++
	if !s.isBusy() {
		w.others++
	}
}

func (w *writes) forgetEnded(now time.Time) {
	maps.DeleteFunc(w.streaks, func(_ object, s *streak) bool { return now.Sub(s.last) > longestPause })
}
