package loop

import (
	"context"
	"net/url"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/digest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

const (
	wakeFolder  = "wake"
	retryFolder = "retry"
)

// TiltfileResource is Tilt's name for the Tiltfile itself.
const TiltfileResource = "(Tiltfile)"

// WakeFile returns the file whose change makes Tilt update a resource.
func (l Loop) WakeFile(resource string) string { return l.path(wakeFolder, url.PathEscape(resource)) }

// Wake makes Tilt update a resource, once for each reason.
func (l Loop) Wake(resource, reason string) error {
	return files.Write(l.WakeFile(resource), []byte(reason), files.Public)
}

func (l Loop) retryFile(resource string) string {
	return l.current(retryFolder, url.PathEscape(resource))
}

// WakeAfter asks the watcher to wake a resource later. A command that has failed cannot wait for that itself, since
// only its end turns the resource red.
func (l Loop) WakeAfter(resource string, delay time.Duration) error {
	return files.WriteJSON(l.retryFile(resource), time.Now().Add(delay), files.Public)
}

// WakeDue wakes the resources whose time has come.
func (l Loop) WakeDue() {
	entries, _ := os.ReadDir(l.current(retryFolder))
	for _, entry := range entries {
		resource, _ := url.PathUnescape(entry.Name())
		var due time.Time
		if files.ReadJSON(l.retryFile(resource), &due) && time.Now().After(due) && l.Wake(resource, due.String()) == nil {
			_ = os.Remove(l.retryFile(resource)) // Waking for the same reason again does nothing.
		}
	}
}

func (l Loop) controllerLock(provider string) string { return l.path("controllers", provider) }

// HoldController keeps a second process of a provider from running in this folder, until release is called.
func (l Loop) HoldController(ctx context.Context, provider string) (release func(), err error) {
	return files.Lock(ctx, l.controllerLock(provider), "the earlier run of "+provider+" to end")
}

// RunsController reports whether a provider's controller is being run on the host, by Tilt or by hand.
func (l Loop) RunsController(provider string) bool { return files.IsLocked(l.controllerLock(provider)) }

// Objection is what the watcher has found in the cluster that must end a controller.
type Objection struct {
	// At is when the watcher began to look.
	At time.Time `json:"at"`
	// Replaced is the error for a cluster that is no longer the one that the loop started on.
	Replaced string `json:"replaced,omitempty"`
	// Held has the refusal for each set of objects that another Tilt holds.
	Held map[string]string `json:"held,omitempty"`
}

// Object stores the watcher's objection.
func (l Loop) Object(objection Objection) error {
	return files.WriteJSON(l.current("objection.json"), objection, files.Private)
}

// ObjectionTo returns why the controller of a set must end, or "". Only what the watcher has found since a time counts.
func (l Loop) ObjectionTo(set string, since time.Time) string {
	var found Objection
	if !files.ReadJSON(l.current("objection.json"), &found) || found.At.Before(since) {
		return ""
	}
	return found.Replaced + found.Held[set]
}

// AwaitObjection returns ObjectionTo once there is one, or "" when the context ends.
func (l Loop) AwaitObjection(ctx context.Context, set string, since time.Time) (objection string) {
	files.Await(ctx, l.current(), func() bool {
		objection = l.ObjectionTo(set, since)
		return objection != ""
	})
	return objection
}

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
}

// Load returns Tilt's last load. It is empty before the first.
func (l Loop) Load() Load {
	var load Load
	files.ReadJSON(l.current("load.json"), &load)
	return load
}

// AwaitLoad returns the last load once that is as wanted, or when the context ends.
func (l Loop) AwaitLoad(ctx context.Context, isWanted func(Load) bool) (load Load) {
	files.Await(ctx, l.current(), func() bool {
		load = l.Load()
		return isWanted(load)
	})
	return load
}

// SetLoad stores a load that began at load.At. If failures tell of a full disk, Tilt is made to load again later.
func (l Loop) SetLoad(load Load, failures string) error {
	load.Content = l.ContentOf(load.Files, load.At)
	if err := files.WriteJSON(l.current("load.json"), load, files.Private); err != nil {
		return err
	}
	return l.retryIfDiskIsFull(TiltfileResource, failures)
}

// ContentOf is digest.Files for the files of a load. It also changes when .tiltbuild is deleted.
func (l Loop) ContentOf(paths []string, began time.Time) string {
	return digest.Of(digest.Files(paths, began), digest.Files([]string{l.markFile()}, time.Time{}))
}

// fullDiskRetry is the time between two attempts while the disk is full.
const fullDiskRetry = 5 * time.Second

// retryIfDiskIsFull wakes a resource later if it has failed for want of space, whose cure changes no watched file.
// The message may be another program's, so it goes by the system's words.
func (l Loop) retryIfDiskIsFull(resource, message string) error {
	if strings.Contains(message, syscall.ENOSPC.Error()) || strings.Contains(message, syscall.EDQUOT.Error()) {
		return l.WakeAfter(resource, fullDiskRetry)
	}
	return nil
}
