package prepare

import (
	"context"
	"encoding/json"
	stderrors "errors"
	"io/fs"
	"os"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/model/workdir"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/cache"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/inputs"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/digest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/redact"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// The kinds of work, which name its files.
const (
	providerKind   = "provider"
	additionalKind = "additional"
	templatesKind  = "templates"
	flavorKind     = "template"
)

// job is what a piece of work reads and writes through.
type job struct {
	*inputs.Recorder
	outputs map[string]string
}

func (j job) write(path string, data []byte, mode fs.FileMode) error {
	j.outputs[path] = digest.Bytes(data)
	return files.Write(path, data, mode)
}

// outcome is a piece of work's result. If it failed, the result is what was known by then.
type outcome[T any] struct {
	result T
	err    error
	cached bool
	watch  []string
}

// failedManifests returns the manifests of a provider or an addon that could not be prepared.
func failedManifests(name string, cause error) plan.Manifests {
	if public := redact.URLs(cause.Error()); public != cause.Error() {
		cause = errors.New(public)
	}
	return plan.Manifests{Name: name, Error: cause.Error(), Cause: cause}
}

func (o outcome[T]) manifests(r rendered) plan.Manifests {
	if o.err != nil {
		return failedManifests(r.Manifests.Name, o.err)
	}
	r.Manifests.Cached = o.cached
	return r.Manifests
}

func entryPath(dir workdir.Dir, name, kind string) string {
	return dir.Join("cache", name+"."+kind)
}

// failurePath returns the path of the entry for a piece of work's last failure. The last success keeps its own, which
// holds again when an edit is undone.
func failurePath(dir workdir.Dir, name, kind string) string {
	return entryPath(dir, name, kind) + failedSuffix
}

const failedSuffix = ".failed"

// failure is the result of work that failed.
type failure[T any] struct {
	Result T
	Error  string
}

// errNotCached is the outcome of stale work in a project that may only read.
var errNotCached = errors.New("it is being prepared")

// cached does work unless its last result still holds. The key must cover all that work uses beside its job.
// Work gets the last result, stale as it is, for what it can reuse.
func cached[T any](
	ctx context.Context, p *Project, name, kind string, key any, work func(j job, last T) (T, error),
) outcome[T] {
	path, keyDigest := entryPath(p.Dir, name, kind), digest.Of(p.Dir, key)
	entry, reason := cache.Entry[T]{}, "the cache was turned off"
	if !p.options.NoCache {
		entry, reason = cache.Load[T](path)
	}
	if p.options.ForVerb {
		entry.Volatile = ""
	}
	if reason == "" {
		reason = entry.Stale(keyDigest, p.variable)
	}
	if reason == "" {
		return outcome[T]{result: entry.Result, cached: true, watch: inputs.Paths(entry.Inputs)}
	}
	failedPath := failurePath(p.Dir, name, kind)
	if p.options.ForVerb && p.options.Subject != name {
		if last, problem := cache.Load[failure[T]](failedPath); problem == "" && last.Stale(keyDigest, p.variable) == "" {
			return outcome[T]{result: last.Result.Result, err: errors.New(last.Result.Error), watch: inputs.Paths(last.Inputs)}
		}
	}
	if p.readOnly {
		return outcome[T]{err: errNotCached}
	}
	j := job{inputs.NewRecorder(p.variable), map[string]string{}}
	result, err := work(j, entry.Result)
	entry = cache.Entry[T]{
		Key: keyDigest, Inputs: j.Inputs(), Volatile: j.Volatile, Outputs: j.outputs, Result: result, Reason: reason,
	}
	if err == nil {
		err = stderrors.Join(os.RemoveAll(failedPath), entry.Store(path))
	} else if ctx.Err() == nil {
		failed := failure[T]{result, redact.URLs(err.Error())}
		// Without it, the next verb only tries again.
		_ = cache.Entry[failure[T]]{Key: keyDigest, Inputs: entry.Inputs, Result: failed}.Store(failedPath)
	}
	return outcome[T]{result: result, err: err, watch: inputs.Paths(entry.Inputs)}
}

// LastReason says why a provider's manifests were last rendered.
func LastReason(dir workdir.Dir, name string) string {
	entry, problem := cache.Load[json.RawMessage](entryPath(dir, name, providerKind))
	return entry.Reason + problem
}
