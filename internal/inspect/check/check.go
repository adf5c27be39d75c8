package check

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/inspect/logs"
	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/redact"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// Finding is one fault.
type Finding struct {
	// Check is hot-loop, denied, refused, panic, pruned, contract or webhook. Rule says which of the contract's rules is broken.
	Check string `json:"check"`
	Rule  string `json:"rule,omitempty"`
	// Object is what the fault is about, such as a kind, a resource or a field. With Check, it names the fault in check.ignore.
	Object    string   `json:"object"`
	Providers []string `json:"providers"`
	finding.Finding

	// id stays the same for as long as the fault does, while the message may have another count.
	id string
}

// newFinding returns a finding about one provider, whose message is the same for as long as it holds.
func newFinding(check, object, provider, message, fix string) Finding {
	return Finding{
		Check: check, Object: object, Providers: []string{provider},
		Finding: finding.Finding{Message: message, Cure: fix}, id: check + message,
	}
}

// IsIgnoredBy reports whether the settings silence the finding.
func (f Finding) IsIgnoredBy(ignored []plan.Ignored) bool {
	return slices.Contains(ignored, plan.Ignored{Check: f.Check, Object: f.Object})
}

// Subject is what a checker looks at. It may change from one look to the next.
type Subject struct {
	Providers []plan.Provider
	Templates []plan.Template
	// Ignored are the findings that Follow does not tell of.
	Ignored []plan.Ignored
}

// Controller is what is known of a provider's present process.
type Controller struct {
	// Launched is when it started. What it did before may be fixed in its code. It is zero if none has run.
	Launched time.Time
	// MetricsURL is "" if it is not known to serve metrics.
	MetricsURL string
}

// Checker looks at one loop, once or again and again.
type Checker struct {
	// Client is nil if there is no cluster, and Audit is nil if that has no audit log.
	Client *kube.Client
	Audit  *files.LogReader
	// Controllers returns that of each provider, and OpenLog a provider's log or nil.
	Controllers func() map[string]Controller
	OpenLog     func(ctx context.Context, provider string) *logs.Stream
	// Applied returns a provider's objects in the cluster. It may be nil.
	Applied func(provider string) []manifest.Instance
	// DenialsFile is where Follow stores the denials for later checkers, since the audit log keeps only its last lines.
	DenialsFile string
	// Secrets are masked in what is quoted from a log.
	Secrets *redact.Secrets

	controllers            map[string]Controller
	manifests              manifests
	denials, storedDenials denials
	writes                 writes
	refusals               refusals
	logged                 map[string]*logged
	counters               counters
	survey                 survey
}

// Look returns the faults that are certain now. doubt names something that only more time can decide, or is "".
func (c *Checker) Look(ctx context.Context, subject Subject) (findings []Finding, doubt string, _ error) {
	findings = c.LookAtLogs(ctx, subject)

	var finders []func(context.Context) ([]Finding, string, error)
	if c.Audit != nil {
		c.readAudit()
		finders = append(finders, c.findHotLoops, c.findRestless, c.findDenials, c.findRefusals)
	}
	if c.Client != nil {
		finders = append(finders, c.findInObjects)
	}
	for _, find := range finders {
		found, open, err := find(ctx)
		if err != nil {
			return nil, "", err
		}
		findings, doubt = append(findings, found...), cmp.Or(doubt, open)
	}
	return append(findings, c.manifests.findings...), doubt, nil
}

// LookAtLogs returns the faults that the controllers' logs show.
func (c *Checker) LookAtLogs(ctx context.Context, subject Subject) []Finding {
	c.controllers = c.Controllers()
	c.manifests.read(subject)
	c.readLogs(ctx)
	return c.findLogged()
}

// readAudit takes in the requests since the last call.
func (c *Checker) readAudit() {
	if c.denials == nil {
		c.denials, c.refusals = readDenials(c.DenialsFile), refusals{}
	}
	now := time.Now()
	for request := range logs.AuditedRequests(c.Audit) {
		c.denials.note(request)
		c.writes.note(request, now)
		c.refusals.note(request)
		c.survey.note(request)
	}
	c.writes.forgetEnded(now)
}

// Coverage says what the looks so far have read, and what they have tried in vain.
func (c *Checker) Coverage() (checked, notChecked []string) {
	add := func(what string, providers []string) {
		if len(providers) > 0 {
			checked = append(checked, what+" of "+strings.Join(providers, ", "))
		}
	}
	add("the manifests", slices.Sorted(maps.Keys(c.manifests.own)))
	add("the logs", slices.Sorted(maps.Keys(c.logged)))
	if c.Audit != nil {
		add("the requests", slices.Compact(slices.Sorted(maps.Values(c.manifests.accounts))))
	}

	var counted []string
	for _, provider := range slices.Sorted(maps.Keys(c.counters.byProvider)) {
		if err := c.counters.byProvider[provider].err; err != nil {
			notChecked = append(notChecked, fmt.Sprintf("how often %s reconciles, since %v", provider, err))
		} else {
			counted = append(counted, provider)
		}
	}
	add("the reconcile counts", counted)

	if c.survey.err != nil {
		notChecked = append(notChecked, "some objects in the cluster, since "+c.survey.err.Error())
	}
	return checked, notChecked
}

// Close closes the logs.
func (c *Checker) Close() {
	for _, log := range c.logged {
		log.stream.Close()
	}
	if c.Audit != nil {
		c.Audit.Close()
	}
}

func sortByID(findings []Finding) []Finding {
	return slices.SortedFunc(slices.Values(findings), func(a, b Finding) int { return strings.Compare(a.id, b.id) })
}
