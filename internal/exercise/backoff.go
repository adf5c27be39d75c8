package exercise

import (
	"context"
	"time"

	"github.com/tilt-prepare/tilt-prepare/internal/inspect"
	"github.com/tilt-prepare/tilt-prepare/internal/inspect/logs"
)

// backoffs are the reconciles that have failed, and that their controllers have yet to repeat. That wait doubles with each error in
// a row, so after many refused writes it would take most of a step, and could outlast any timeout.
type backoffs struct {
	log *logs.Stream
	// since has the clock's time at which each was seen to fail.
	since map[reconcile]time.Duration
}

// reconcile names the work of one controller on one object.
type reconcile struct {
	provider, controller string
	object               logs.Object
}

// followBackoffs has each wait cut the user's controllers' backoffs short, until stop is called.
func (r *run) followBackoffs(ctx context.Context) (stop func()) {
	log := inspect.OpenLogs(ctx, r.session, r.providers.names)
	log.SkipTo(time.Now())
	r.backoffs = &backoffs{log: log, since: map[reconcile]time.Duration{}}
	return func() {
		log.Close()
		r.backoffs = nil
	}
}

// cutBackoffsShort annotates each object whose reconcile has failed, once its controller has said nothing more of it for restTime. That
// hides no missed watch, since the controller would come back by itself.
func (r *run) cutBackoffsShort(ctx context.Context, now *snapshot) {
	if r.backoffs == nil {
		return
	}
	since := r.backoffs.since
	for entry := range r.backoffs.log.Entries(ctx) {
		key := reconcile{entry.Provider, entry.Field("controller"), entry.Reconciled()}
		delete(since, key)
		if entry.EndsReconcile() {
			since[key] = r.clock.now()
		}
	}

	for key, failed := range since {
		if r.clock.now()-failed < restTime {
			continue
		}
		delete(since, key)
		for _, o := range now.objects {
			if isLoggedAs(o.Ref(), key.object) {
				_ = r.touch(ctx, o) // If that fails, the backoff runs its course.
			}
		}
	}
}
