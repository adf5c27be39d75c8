package loop

import (
	"context"
	"net/url"
	"time"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
)

// WatchResource is the Tilt resource that runs `watch`.
const WatchResource = "cluster_watch"

// IsWatched reports whether `watch` runs.
func (l Loop) IsWatched() bool {
	step := l.Step(WatchResource)
	return step.State != "" && !step.Ended
}

// StopRequest is what the watcher has found in the cluster that must end a controller.
type StopRequest struct {
	// At is a time up to which a controller must have started for the request to concern it.
	At time.Time `json:"at"`
	// Replaced is the error for a cluster that is no longer the one that the loop started on.
	Replaced string `json:"replaced,omitempty"`
	// Held has the refusal for each set of objects that another Tilt holds.
	Held map[string]string `json:"held,omitempty"`
}

// StopReason returns why the controller of a set must end, or "". Only what the watcher has found since a time counts.
func (l Loop) StopReason(set string, since time.Time) string {
	request := l.Step(WatchResource).StopRequest
	if request.At.Before(since) {
		return ""
	}
	return request.Replaced + request.Held[set]
}

// AwaitStopReason returns StopReason once there is one, or "" when the context ends.
func (l Loop) AwaitStopReason(ctx context.Context, set string, since time.Time) (reason string, err error) {
	err = files.Await(ctx, l.StepsFolder(), func() bool {
		reason = l.StopReason(set, since)
		return reason != ""
	})
	return reason, err
}

// PageFile returns the place of the page that `why --link` writes.
func (l Loop) PageFile() string { return l.path("why.html") }

// PageURL returns the address at which the watcher serves that page, or else that of its file.
func (l Loop) PageURL() string {
	if step := l.Step(WatchResource); step.PageURL != "" && !step.Ended {
		return step.PageURL
	}
	return (&url.URL{Scheme: "file", Path: l.PageFile()}).String()
}
