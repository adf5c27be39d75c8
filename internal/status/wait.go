package status

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/loop"
)

const (
	// pollEvery is the least time between two looks of a wait.
	pollEvery = 40 * time.Millisecond
	// sayEvery is the least time between two reports of progress, so that a state of a moment is not mentioned.
	sayEvery = 2 * time.Second
)

// noticeTime is how long Tilt may take to act on a change. It usually takes a fifth of a second.
var noticeTime = 3 * time.Second

// Wait looks at the loop until done accepts a report, and returns that. Meanwhile it says what it waits for. When the
// context ends, it returns the last report and the context's cause. It also does the Waker's work, so that a script waits
// neither for the watcher's next round nor for a watcher that is disabled.
func (o *Observer) Wait(ctx context.Context, log io.Writer, done func(Report) bool) (Report, error) {
	// Asking the cluster and the processes takes longer than reading the steps, so it is done only now and then, and
	// before any report is returned.
	quick, thorough := &Waker{Observer: &Observer{Loop: o.Loop}}, &Waker{Observer: o}
	var askedAt time.Time
	var limits waitLimits

	last := Report{State: loop.Starting, Message: "the cluster or Tilt has not answered yet", Providers: []Provider{}}
	var unconfirmedSince time.Time
	said, saidAt := map[string]string{}, time.Now()
	for {
		looked := time.Now()
		var report Report
		isThorough := looked.Sub(askedAt) > sayEvery
		if !isThorough {
			report = quick.catchUp(ctx)
			isThorough = done(report)
		}
		if isThorough {
			report, askedAt = thorough.catchUp(ctx), looked
			limits.apply(&report)
		}
		if ctx.Err() != nil {
			return last, context.Cause(ctx)
		}
		last = report

		// An unconfirmed state counts once Tilt has had the time to correct it.
		switch {
		case !done(report):
			unconfirmedSince = time.Time{}
		case !report.isUnconfirmed, looked.Sub(cmp.Or(unconfirmedSince, looked)) > noticeTime:
			return report, nil
		default:
			unconfirmedSince = cmp.Or(unconfirmedSince, looked)
		}

		if isThorough && time.Since(saidAt) > sayEvery {
			sayChanges(log, report, said)
			saidAt = time.Now()
		}

		// The compiler that is being waited for needs the cores.
		select {
		case <-ctx.Done():
		case <-time.After(min(max(pollEvery, 4*time.Since(looked)), time.Second)):
		}
	}
}

// sayChanges prints the first line of each provider's state, and of the loop's message, unless it has been printed.
func sayChanges(log io.Writer, report Report, said map[string]string) {
	say := func(topic, text string) {
		if line, _, _ := strings.Cut(text, "\n"); said[topic] != line {
			fmt.Fprintln(log, strings.TrimSuffix(line, ": "))
			said[topic] = line
		}
	}

	if report.Message != "" {
		say("", "The loop: "+report.Message)
	}
	for _, each := range report.Providers {
		say(each.Name, fmt.Sprintf("%s is %s: %s", each.Name, each.State, each.Message))
	}
}

// WithTimeout bounds a wait by --timeout, unless that is 0.
func WithTimeout(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	if timeout == 0 {
		return context.WithCancel(ctx)
	}
	return kube.WithTimeout(ctx, timeout, "--timeout")
}
