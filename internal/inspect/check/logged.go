package check

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/kballard/go-shellquote"

	"github.com/tilt-prepare/tilt-prepare/internal/inspect/contract"
	"github.com/tilt-prepare/tilt-prepare/internal/inspect/logs"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/redact"
)

// keptRefusals is how many of a controller's last errors about refused writes are kept.
const keptRefusals = 50

// logged is what a controller's present process has logged.
type logged struct {
	stream   *logs.Stream
	launched time.Time

	// panics are by their place in the code, and pruned by their kind and field.
	panics map[string]*sighting
	pruned map[prunedField]bool
	// refusals are the last errors that quote a refusal of the API server, the newest first.
	refusals []string
}

// sighting is the last of some entries that are alike.
type sighting struct {
	object logs.Object
	text   string
	count  int
}

// prunedField is a field that the API server has dropped during a reconcile of some kind.
type prunedField struct{ kind, path string }

var (
	// unknownField matches the API server's warning, as controller-runtime and client-go log it.
	unknownField = regexp.MustCompile(`^(?:Warning: )?unknown field "([^"]+)"$`)
	// listIndex matches an item's place in such a path.
	listIndex = regexp.MustCompile(`\[\d+\]`)
	// quotesRefusal matches the API server's words for a write that it or a webhook does not take.
	quotesRefusal = regexp.MustCompile(`denied (the )?request| is invalid: | is forbidden: |" not found|could not find the requested resource`)
	// stackLine matches the place of a call in a Go stack.
	stackLine = regexp.MustCompile(`(?m)^\s+(\S+\.go:\d+)`)
)

// readLogs takes in what each controller has logged since the last call. A new process starts afresh.
func (c *Checker) readLogs(ctx context.Context) {
	if c.logged == nil {
		c.logged = map[string]*logged{}
	}
	for _, p := range c.manifests.providers {
		log, launched := c.logged[p.Name], c.controllers[p.Name].Launched
		if launched.IsZero() {
			continue
		}
		if log == nil {
			stream := c.OpenLog(ctx, p.Name)
			if stream == nil {
				continue
			}
			log = &logged{stream: stream}
			c.logged[p.Name] = log
		}

		if !launched.Equal(log.launched) {
			*log = logged{stream: log.stream, launched: launched, panics: map[string]*sighting{}, pruned: map[prunedField]bool{}}
			log.stream.SkipTo(launched)
		}
		for entry := range log.stream.Entries(ctx) {
			log.note(entry)
		}
	}
}

func (l *logged) note(entry *logs.Entry) {
	switch unknown := unknownField.FindStringSubmatch(entry.Message); {
	case strings.HasPrefix(entry.Message, "Observed a panic"):
		place := panicPlace(entry.Rest)
		count := cmp.Or(l.panics[place], &sighting{}).count + 1
		_, text, _ := strings.Cut(entry.Message, ": ")
		l.panics[place] = &sighting{entry.Reconciled(), cmp.Or(entry.Field("panic"), text), count}

	// Go writes an empty creationTimestamp into each embedded ObjectMeta, and nothing is lost with it.
	case unknown != nil && !strings.HasSuffix(unknown[1], "metadata.creationTimestamp"):
		l.pruned[prunedField{entry.Reconciled().Kind, listIndex.ReplaceAllString(unknown[1], "[]")}] = true

	case quotesRefusal.MatchString(entry.Error):
		l.refusals = slices.Insert(l.refusals[:min(len(l.refusals), keptRefusals-1)], 0, entry.Error)
	}
}

// panicPlace returns FILE:LINE of the code that has panicked in a stack, or "".
func panicPlace(stack string) string {
	_, below, _ := strings.Cut(stack, "\npanic(")
	for _, match := range stackLine.FindAllStringSubmatch(below, -1) {
		if !strings.Contains(match[1], "src/runtime/") && !strings.HasPrefix(match[1], "runtime/") {
			return match[1]
		}
	}
	return ""
}

// findLogged returns the panics that the controllers have recovered from, and the fields that they have lost.
func (c *Checker) findLogged() (findings []Finding) {
	for _, p := range c.manifests.providers {
		log := cmp.Or(c.logged[p.Name], &logged{})
		for place, last := range log.panics {
			findings = append(findings, c.panicked(p.Name, place, last))
		}
		for field := range log.pruned {
			if !c.isKeptNow(field) {
				findings = append(findings, prunedFinding(p.Name, field))
			}
		}
	}
	return sortByID(findings)
}

func (c *Checker) panicked(provider, place string, last *sighting) Finding {
	message := provider + " has panicked"
	if place != "" {
		message += " at " + place
	}
	if o := last.object; o.Kind != "" {
		message += fmt.Sprintf(" while it reconciled %s %s", o.Kind, path.Join(o.Namespace, o.Name))
	}
	if last.count > 1 {
		message += fmt.Sprintf(" (%d times in all)", last.count)
	}

	found := newFinding("panic", cmp.Or(last.object.Kind, provider), provider, c.Secrets.OneLine(message+": "+last.text),
		fmt.Sprintf("`%s` has the stack", shellquote.Join("tilt-prepare", "logs", provider, "--errors")))
	found.id = "panic" + provider + place
	return found
}

// isKeptNow reports whether the user's CRD has gained a field since it was dropped.
func (c *Checker) isKeptNow(field prunedField) bool {
	for _, objects := range c.manifests.own {
		if contract.Keeps(objects, field.kind, field.path) {
			return true
		}
	}
	return false
}

func prunedFinding(provider string, field prunedField) Finding {
	during := ""
	if field.kind != "" {
		during = " while it reconciles " + field.kind
	}
	return newFinding("pruned", redact.OneLine(field.path), provider,
		redact.OneLine(fmt.Sprintf("%s writes %s%s, and the API server drops it, since the CRD has no such field", provider, field.path, during)),
		"generate the CRDs again, as `make manifests` does")
}
