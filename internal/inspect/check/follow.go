package check

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// lookEvery is the time between two looks. One at an idle loop reads nothing new, and asks the cluster nothing.
var lookEvery = 2 * time.Second

// Decide looks until no doubt is left, or until one that was there at the start would have become certain.
func (c *Checker) Decide(ctx context.Context, subject Subject, log io.Writer) (findings []Finding, err error) {
	until := time.Now().Add(hotAfter + lookEvery)
	isFirst := true
	err = wait.PollUntilContextCancel(ctx, lookEvery, true, func(ctx context.Context) (isDecided bool, err error) {
		// A look goes by the writes up to its start, however long its samples take.
		isLast := time.Now().After(until)

		var doubt string
		findings, doubt, err = c.Look(ctx, subject)
		if isFirst && doubt != "" {
			fmt.Fprintf(log, "Waiting for up to %s: %s\n", hotAfter+sampleFor, doubt)
		}
		isFirst = false
		return doubt == "" || isLast, err
	})
	return findings, err
}

// Follow tells of each fault once as it arises, and once when it has gone, until the context ends.
// It returns all that it has found.
func (c *Checker) Follow(ctx context.Context, currentSubject func() Subject, log io.Writer) (all []Finding) {
	told := map[string]string{}
	for {
		select {
		case <-ctx.Done():
			return all
		case <-time.After(lookEvery):
		}

		// The watcher itself tells of a cluster that does not answer.
		subject := currentSubject()
		findings, _, err := c.Look(ctx, subject)
		if err := c.storeDenials(); err != nil {
			fmt.Fprintln(log, "Warning: `check` may forget a denied request, because:", err)
		}
		if err != nil {
			continue
		}

		gone := told
		told = map[string]string{}
		for _, f := range findings {
			all = Merge(all, f)
			if f.IsIgnoredBy(subject.Ignored) {
				continue
			}
			if _, isTold := gone[f.id]; !isTold {
				fmt.Fprintln(log, "Warning:", f.Error())
			}
			told[f.id] = f.Message
			delete(gone, f.id)
		}
		for _, message := range gone {
			fmt.Fprintln(log, "No longer so:", message)
		}
	}
}

// Merge adds to some findings those that are about other faults.
func Merge(findings []Finding, more ...Finding) []Finding {
	for _, f := range more {
		if !slices.ContainsFunc(findings, func(known Finding) bool { return known.id == f.id }) {
			findings = append(findings, f)
		}
	}
	return findings
}
