package cache

import (
	"context"
	"encoding/json"
	stderrors "errors"
	"io/fs"
	"os"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/digest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/redact"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
)

// Store is the cache of a working directory, as one run uses it.
type Store struct {
	Dir workdir.Dir
	// Lookup gives the values of the variables that work may use.
	Lookup Lookup
	// NoCache does all work again.
	NoCache bool
	// ForCommand takes unpinned remotes as unchanged, and a failure as it was until its inputs change. Only the failures of
	// the provider or addon named Subject are tried again.
	ForCommand bool
	Subject    string
	// ReadOnly does no work, and makes ErrStale the outcome of any that is needed.
	ReadOnly bool
}

// ErrStale is the outcome of work that a read-only store would have to do.
var ErrStale = errors.New("it is being prepared")

// Job is what a piece of work reads and writes through, so that its entry can list both.
type Job struct {
	Inputs *Recorder
	// outputs maps each written file to its digest.
	outputs map[string]string
}

// NewJob returns a job that takes variables from lookup.
func NewJob(lookup Lookup) Job {
	return Job{Inputs: NewRecorder(lookup), outputs: map[string]string{}}
}

// Write writes an output file.
func (j Job) Write(path string, data []byte, mode fs.FileMode) error {
	j.outputs[path] = digest.Bytes(data)
	return files.Write(path, data, mode)
}

// Digest returns the digest of a file that the job has written.
func (j Job) Digest(path string) string { return j.outputs[path] }

// Outcome is what came of a piece of work. If it failed, Result is what was known by then.
type Outcome[T any] struct {
	Result T
	Err    error
	// Cached is set if the work was not done again.
	Cached bool
	// Watch lists the paths whose change makes the outcome stale.
	Watch []string
}

// failure is what is stored of work that failed.
type failure[T any] struct {
	Result T
	Error  string
}

// Do does work unless its last result still holds. The key must cover all that the work does not read through its job.
// The work is given its last result, even a stale one, so that it can reuse parts of it.
func Do[T any](ctx context.Context, s Store, id ID, key any, work func(job Job, last T) (T, error)) Outcome[T] {
	keyDigest := digest.Of(s.Dir, key)
	last, reason := lastSuccess[T](s, id, keyDigest)
	if reason == "" {
		return Outcome[T]{Result: last.Result, Cached: true, Watch: Paths(last.Inputs)}
	}

	// A command does not retry the failures of others, so that one slow remote delays nobody else.
	if s.ForCommand && s.Subject != id.Name {
		if failed, holds := lastFailure[T](s, id, keyDigest); holds {
			return failed
		}
	}
	if s.ReadOnly {
		return Outcome[T]{Err: ErrStale}
	}

	job := NewJob(s.Lookup)
	result, err := work(job, last.Result)
	read := job.Inputs.Inputs()

	if err == nil {
		done := entry[T]{
			Key: keyDigest, Inputs: read, Volatile: job.Inputs.Volatile, Outputs: job.outputs, Result: result, Reason: reason,
		}
		err = stderrors.Join(os.RemoveAll(id.failurePath(s.Dir)), done.write(id.entryPath(s.Dir)))
	} else if ctx.Err() == nil {
		failed := entry[failure[T]]{Key: keyDigest, Inputs: read, Result: failure[T]{result, redact.URLs(err.Error())}}
		_ = failed.write(id.failurePath(s.Dir)) // If this fails, the next command just does the work again.
	}
	return Outcome[T]{Result: result, Err: err, Watch: Paths(read)}
}

// lastSuccess returns the entry of the work's last success, and the reason why it no longer holds, which is "" if it does.
func lastSuccess[T any](s Store, id ID, keyDigest string) (last entry[T], reason string) {
	if s.NoCache {
		return last, "the cache was turned off"
	}
	last, reason = load[T](id.entryPath(s.Dir))
	if reason != "" {
		return last, reason
	}

	if s.ForCommand {
		last.Volatile = ""
	}
	return last, last.stale(keyDigest, s.Lookup)
}

// lastFailure returns the outcome of the work's last failure, and whether its inputs are still the same.
func lastFailure[T any](s Store, id ID, keyDigest string) (_ Outcome[T], holds bool) {
	last, problem := load[failure[T]](id.failurePath(s.Dir))
	if problem != "" || last.stale(keyDigest, s.Lookup) != "" {
		return Outcome[T]{}, false
	}
	return Outcome[T]{Result: last.Result.Result, Err: errors.New(last.Result.Error), Watch: Paths(last.Inputs)}, true
}

// LastReason says why a provider's manifests were last rendered.
func LastReason(dir workdir.Dir, name string) string {
	last, problem := load[json.RawMessage](ID{name, Provider}.entryPath(dir))
	return last.Reason + problem
}
