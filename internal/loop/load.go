package loop

import (
	"context"
	"os"
	"slices"
	"time"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/digest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// TiltfileResource is Tilt's name for the Tiltfile itself.
const TiltfileResource = "(Tiltfile)"

// Load is the outcome of Tilt's last load of the Tiltfile.
type Load struct {
	At time.Time `json:"at"`
	// Error says why it failed. Tilt then keeps the resources of the load before, and so does this.
	Error string `json:"error,omitempty"`
	// Files are those that it depends on, and Content is their digest as it read them.
	Files   []string `json:"files"`
	Content string   `json:"content"`
	// Providers and Resources are those that Tilt was given, without the resources that only a click starts.
	Providers []plan.Provider `json:"providers"`
	Resources []plan.Resource `json:"resources"`
	// Ignored are the findings that the watcher does not tell of.
	Ignored []plan.Ignored `json:"ignored,omitempty"`
	// Late are the templates' resources that Tilt is given only once the providers have started. LeavesLateOut is set
	// until then.
	Late          []string `json:"late,omitempty"`
	LeavesLateOut bool     `json:"leaves_late_out,omitempty"`
	// RetryAt is when to load again, after a failure that may pass.
	RetryAt time.Time `json:"retry_at,omitzero"`
}

func (l Loop) loadFile() string { return l.stepFile(TiltfileResource, ".load") }

// Load returns Tilt's last load. It is empty before the first.
func (l Loop) Load() Load {
	var load Load
	files.ReadJSON(l.loadFile(), &load)
	return load
}

// AwaitLoad returns the last load once that is as wanted, or when the context ends.
func (l Loop) AwaitLoad(ctx context.Context, isWanted func(Load) bool) (load Load, err error) {
	err = files.Await(ctx, l.StepsFolder(), func() bool {
		load = l.Load()
		return isWanted(load)
	})
	return load, err
}

// SetLoad stores a load that began at load.At. If failures tell of a full disk, Tilt is made to load again later.
func (l Loop) SetLoad(load Load, failures string) error {
	load.Content = l.ContentOf(load.Files, load.At)
	load.RetryAt = retryTimeFor(failures)
	return files.WriteJSON(l.loadFile(), load, files.Private)
}

// ContentOf is digest.Files for the files of a load. It also changes when .tiltbuild is deleted.
func (l Loop) ContentOf(paths []string, began time.Time) string {
	return digest.Of(digest.Files(paths, began), digest.Files([]string{l.markFile()}, time.Time{}))
}

// Provider returns one of the load's providers, or nil.
func (load Load) Provider(name string) *plan.Provider {
	return (&plan.Plan{Providers: load.Providers}).Provider(name)
}

// Resource returns one of the load's resources, or nil.
func (load Load) Resource(name string) *plan.Resource {
	i := slices.IndexFunc(load.Resources, func(r plan.Resource) bool { return r.Name == name })
	if i < 0 {
		return nil
	}
	return &load.Resources[i]
}

// ProviderOf returns the provider that a resource belongs to, or nil.
func (load Load) ProviderOf(resource string) *plan.Provider {
	for i, provider := range load.Providers {
		for _, part := range PartsOf(load.Resources, provider.Name).All() {
			if part.Name == resource {
				return &load.Providers[i]
			}
		}
	}
	return nil
}

func (l Loop) lateDueFile() string { return l.stepFile(TiltfileResource, ".late") }

// AskForLateResources makes all later loads declare the late resources.
func (l Loop) AskForLateResources() error { return files.Write(l.lateDueFile(), nil, files.Public) }

// LateResourcesAreDue reports whether they have been asked for.
func (l Loop) LateResourcesAreDue() bool {
	_, err := os.Stat(l.lateDueFile())
	return err == nil
}

// ErrOutdated is the cause of the end of a context from UntilOutdated.
var ErrOutdated = errors.New("a save has ended the wait")

// outdatedAfter is how long an apply goes on though it is outdated. One that takes longer is waiting for something.
const outdatedAfter = 2 * time.Second

// UntilOutdated returns a context that ends when a load gives a resource another digest. Tilt lets an update run to its
// end, which would keep the correction waiting for as long as the mistake is retried.
// See https://github.com/tilt-dev/tilt/blob/v0.36.3/internal/engine/buildcontrol/build_control.go#L186
func (l Loop) UntilOutdated(ctx context.Context, resource, digest string) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	isOutdated := func(load Load) bool {
		now := load.Resource(resource)
		return now == nil || now.Digest != digest
	}

	timer := time.AfterFunc(outdatedAfter, func() {
		// If the folder cannot be watched, the wait runs to its timeout. The watcher reports that error.
		if _, err := l.AwaitLoad(ctx, isOutdated); err == nil {
			cancel(ErrOutdated)
		}
	})
	return ctx, func() {
		timer.Stop()
		cancel(nil)
	}
}
