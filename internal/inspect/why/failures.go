package why

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tilt-prepare/tilt-prepare/internal/inspect/logs"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/redact"
)

// failure is the errors that one provider keeps logging about an object. Their texts may differ, as by a random name.
type failure struct {
	logs.Repeat
	provider string
	// isReturned is set for the errors with which reconciles end. Others may only tell of a wait.
	isReturned bool
	lastText   string
}

// passingError matches a conflict, which the next try settles, and the core's words for a workload cluster that it does not
// reach yet, whose cause is elsewhere.
var passingError = regexp.MustCompile(`the object has been modified|connection to the workload cluster is down`)

// noteFailure counts an error in a log about the object.
func (o *Object) noteFailure(entry *logs.Entry, masker *redact.Masker) {
	if passingError.MatchString(entry.Error) {
		return
	}
	i := slices.IndexFunc(o.failures, func(f *failure) bool { return f.provider == entry.Provider && f.isReturned == entry.EndsReconcile() })
	if i < 0 {
		i, o.failures = len(o.failures), append(o.failures, &failure{provider: entry.Provider, isReturned: entry.EndsReconcile()})
	}

	o.failures[i].Add(entry.At)
	o.failures[i].lastText = redact.OneLine(masker.Hide(strings.TrimPrefix(entry.Summary(), "Reconciler error: ")))
}

// lastingFailure returns the error that is most likely to keep the object as it is, or nil. isLastResort is set if nothing
// else explains its Cluster.
func (o *Object) lastingFailure(isLastResort bool) (found *failure) {
	// An error that no reconcile returns counts only where nothing else explains the object.
	isStuckByItself := (o.State == NotReady || o.State == Deleting) && !o.hasBelow(NotReady) && !o.hasBelow(Deleting) && !o.isCore()
	for _, f := range o.failures {
		if !f.IsLasting() || o.hasChangedSince(f.Last) {
			continue
		}
		if f.isReturned {
			return f
		}
		if isStuckByItself || isLastResort {
			found = f
		}
	}
	return found
}

// hasChangedSince reports whether the object was written after a time, and long enough ago that its controller has
// reconciled it again.
func (o *Object) hasChangedSince(at time.Time) bool {
	const reconcileTakes = 2 * time.Second
	return slices.ContainsFunc(o.Writers, func(w Writer) bool { return w.Last.After(at) && time.Since(w.Last) > reconcileTakes })
}
