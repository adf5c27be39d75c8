package exercise

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kballard/go-shellquote"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/inspect"
	"github.com/tilt-prepare/tilt-prepare/internal/inspect/check"
	"github.com/tilt-prepare/tilt-prepare/internal/inspect/logs"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/redact"
)

// The results of a step.
const (
	Passed  = "passed"
	Failed  = "failed"
	Skipped = "skipped"
)

const (
	// shownProblems and shownLines bound what one finding quotes.
	shownProblems = 6
	shownLines    = 4
)

// Report is what `exercise --output json` prints. Its lists are never null.
type Report struct {
	Findings []Finding    `json:"findings"`
	Steps    []StepResult `json:"steps"`
	// NotChecked says what the steps that ran could not look at, and why.
	NotChecked []string `json:"not_checked"`
}

// Finding is one fault. Its Check is the name of its step, unless `check` has found it.
type Finding struct {
	check.Finding
	Step string `json:"step"`
	// Did says what the step has done, and Expected what should have come of it. Also has what else happened, beyond Message.
	Did      string   `json:"did"`
	Expected string   `json:"expected"`
	Also     []string `json:"also,omitempty"`
	// Log has the controllers' last lines about it.
	Log []string `json:"log,omitempty"`
	// Repeat is the command that runs the step again.
	Repeat string `json:"repeat"`
}

// StepResult is how one step has ended. Detail says what it has covered, or why it was skipped.
type StepResult struct {
	Name    string  `json:"name"`
	Result  string  `json:"result"`
	Seconds float64 `json:"seconds"`
	Detail  string  `json:"detail,omitempty"`
}

func newReport() *Report {
	return &Report{Findings: []Finding{}, Steps: []StepResult{}, NotChecked: []string{}}
}

// has reports whether an expectation has failed.
func (r *Report) has(expected string) bool {
	return slices.ContainsFunc(r.Findings, func(f Finding) bool { return f.Expected == expected })
}

// Text returns the finding for people.
func (f Finding) Text() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%s: %s\n", f.Step, f.Message)
	add := func(title string, lines ...string) {
		for _, line := range lines {
			fmt.Fprintf(&text, "  %-9s %s\n", title, line)
			title = ""
		}
	}
	add("Also", f.Also...)
	add("Did", f.Did)
	add("Expected", f.Expected)
	add("Log", f.Log...)
	add("Fix", f.Cure)
	add("Repeat", f.Repeat)
	return text.String()
}

// Verdict returns the last line for people.
func (r *Report) Verdict() string {
	ran := slices.DeleteFunc(slices.Clone(r.Steps), func(step StepResult) bool { return step.Result == Skipped })
	found := "No fault was"
	if len(r.Findings) > 0 {
		found = count(len(r.Findings), "fault was", "faults were")
	}
	return fmt.Sprintf("%s found. %d of the %d steps ran.", found, len(ran), len(steps))
}

// count returns a number with its noun.
func count(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, many)
}

// doing shows what a step is about to do, in the words that its findings will use.
func (r *run) doing(did string) {
	r.did = did
	fmt.Fprintf(r.session.Log, "%s: %s\n", r.step, did)
}

func (r *run) addLack(lack string) {
	if !slices.Contains(r.report.NotChecked, lack) {
		r.report.NotChecked = append(r.report.NotChecked, lack)
	}
}

// addFinding reports that an expectation has failed, if there is a problem. The same on the same kind is reported once.
func (r *run) addFinding(ctx context.Context, e expectation, problems []problem) error {
	if len(problems) == 0 {
		return nil
	}
	var texts []string
	for _, each := range problems {
		if text := r.session.Secrets.OneLine(each.text); !slices.Contains(texts, text) {
			texts = append(texts, text)
		}
	}
	if len(texts) > shownProblems {
		texts = append(texts[:shownProblems], fmt.Sprintf("and %d more", len(texts)-shownProblems))
	}

	// While cleaning up there is no step.
	if r.step == "" {
		fmt.Fprintf(r.session.Log, "Warning: %s.\n", strings.Join(texts, "; "))
		return nil
	}

	first := problems[0].object
	found := r.newFinding(check.Finding{
		Check: r.step, Object: cmp.Or(first.Kind, "inventory"), Providers: r.life.involved(r.providers),
		Finding: finding.Finding{Message: texts[0], Cure: e.fix},
	}, e.text)
	if name := r.providerOf(first); name != "" {
		found.Providers = []string{name}
	}
	if slices.ContainsFunc(r.report.Findings, func(f Finding) bool { return f.Expected == found.Expected && f.Object == found.Object }) {
		return nil
	}

	// The controller of an object that is not the user's, such as the core, knows best what holds it.
	writers := found.Providers
	if first.Kind != "" && !r.isJudged(first) {
		writers = r.session.Plan.ProviderNames()
	}

	var err error
	found.Also = texts[1:]
	found.Log, err = r.lastLines(ctx, writers, problems[:min(len(problems), shownProblems)])
	r.add(found)
	return err
}

// addChecked reports the findings of `check` that are new.
func (r *run) addChecked(findings []check.Finding) {
	for _, each := range findings {
		isKnown := slices.ContainsFunc(r.report.Findings, func(f Finding) bool { return len(check.Merge([]check.Finding{f.Finding}, each)) == 1 })
		if !isKnown {
			r.add(r.newFinding(each, "`check` finds nothing"))
		}
	}
}

func (r *run) newFinding(found check.Finding, expected string) Finding {
	// What an earlier step has done to the same objects may show only now.
	steps := slices.Compact(append(slices.Clone(r.life.faultySteps), r.step))
	repeat := shellquote.Join(append(r.session.Secrets.HideArgs(r.Command), "--steps", strings.Join(steps, ","))...)
	return Finding{Finding: found, Step: r.step, Did: r.did, Expected: expected, Repeat: repeat}
}

func (r *run) add(found Finding) {
	fmt.Fprintf(r.session.Log, "  Found: %s.\n", strings.TrimSuffix(found.Message, "."))
	r.report.Findings, r.life.faultySteps = append(r.report.Findings, found), append(r.life.faultySteps, r.step)
}

// lastLines returns what some providers have last logged about some problems during the life. A line that repeats is returned once.
func (r *run) lastLines(ctx context.Context, providers []string, problems []problem) (lines []string, err error) {
	var seen []string
	err = inspect.ReadLogs(ctx, r.session, inspect.LogQuery{Providers: providers}, func(entry *logs.Entry) error {
		if entry.At.Before(r.life.began) || !slices.ContainsFunc(problems, func(p problem) bool { return p.isNamedIn(entry) }) {
			return nil
		}
		entry.Fields = slices.DeleteFunc(entry.Fields, func(field logs.Field) bool { return isRoutine(field) })
		entry.Rest = ""
		text := entry.String()
		if i := slices.Index(seen, text); i >= 0 {
			seen, lines = slices.Delete(seen, i, i+1), slices.Delete(lines, i, i+1)
		}
		seen, lines = append(seen, text), append(lines, fmt.Sprintf("%s %s: %s", entry.At.Local().Format(time.TimeOnly), entry.Provider, redact.OneLine(text)))
		return nil
	})
	return lines[max(0, len(lines)-shownLines):], err
}

// isRoutine reports whether controller-runtime puts a field on each line of a reconcile.
func isRoutine(field logs.Field) bool {
	return strings.HasPrefix(field.Key, "controller") || slices.Contains([]string{"namespace", "name", "reconcileID", "caller", "logger", "Cluster"}, field.Key)
}

// isNamedIn reports whether an entry is about the problem's object, or has a value that looks like the ID in its resource's line.
func (p problem) isNamedIn(entry *logs.Entry) bool {
	if p.resource != "" {
		const shortestID = 6
		words := strings.Fields(entry.Summary())
		for _, field := range entry.Fields {
			if !isRoutine(field) {
				words = append(words, field.Value)
			}
		}
		return slices.ContainsFunc(words, func(word string) bool { return len(word) >= shortestID && strings.Contains(p.resource, word) })
	}
	return isLoggedAs(p.object, entry.Reconciled())
}

// isLoggedAs reports whether a log names an object. It may leave out the kind.
func isLoggedAs(ref manifest.Ref, o logs.Object) bool {
	return o.Name != "" && o.Name == ref.Name && o.Namespace == ref.Namespace && cmp.Or(o.Kind, ref.Kind) == ref.Kind
}
