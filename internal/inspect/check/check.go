package check

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/inspect/logs"
	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/digest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// Finding is one fault.
type Finding struct {
	// Check is hot-loop, denied or contract, and Rule says which of the contract's rules is broken.
	Check     string   `json:"check"`
	Rule      string   `json:"rule,omitempty"`
	Providers []string `json:"providers"`
	finding.Finding

	// id stays the same for as long as the fault does, while the message may have another count.
	id string
}

// Checker looks at one loop, once or again and again.
type Checker struct {
	// Client and Audit are nil if the cluster has no audit log. Only the contracts are checked then.
	Client *kube.Client
	Audit  *files.LogReader
	// Launched returns when a provider's controller last started. What it was denied before may be fixed in its code.
	Launched func(provider string) time.Time
	// Applied returns a provider's objects in the cluster. It may be nil.
	Applied func(provider string) []manifest.Instance
	// DenialsFile is where Follow stores the denials for later checkers, since the audit log keeps only its last lines.
	DenialsFile string

	// manifests is the digest of the providers that accounts and breaches were read from.
	manifests string
	accounts  logs.Accounts
	breaches  []Finding

	denials, storedDenials denials
	writes                 writes
}

// Look returns the faults that are certain now. doubt names something that only more time can decide, or is "".
func (c *Checker) Look(ctx context.Context, providers []plan.Provider) (findings []Finding, doubt string, err error) {
	c.readManifests(providers)
	if c.Audit == nil {
		return c.breaches, "", nil
	}

	c.readAudit()
	loops, loopDoubt, err := c.findHotLoops(ctx)
	if err != nil {
		return nil, "", err
	}
	denied, doubt, err := c.findDenials(ctx)
	return slices.Concat(loops, denied, c.breaches), cmp.Or(doubt, loopDoubt), err
}

// readAudit takes in the requests since the last call.
func (c *Checker) readAudit() {
	if c.denials == nil {
		c.denials = readDenials(c.DenialsFile)
	}
	now := time.Now()
	for request := range logs.AuditedRequests(c.Audit) {
		c.denials.note(request)
		c.writes.note(request, now)
	}
	c.writes.forgetEnded(now)
}

// readManifests learns the providers' accounts and checks their contracts, if anything has changed. The contracts of
// releases and of Cluster API's own modules are not the user's to fix.
func (c *Checker) readManifests(providers []plan.Provider) {
	var digests []string
	for _, p := range providers {
		digests = append(digests, p.Name, p.Digest, p.CRDDigest)
	}
	now := digest.Of(digests)
	if now == c.manifests {
		return
	}

	c.manifests, c.accounts, c.breaches = now, logs.AccountsOf(providers), nil
	for _, p := range providers {
		if p.Context == "" || p.Module != nil {
			continue
		}
		objects, _ := manifest.ReadFiles(p.Files...) // Applying reports a file that is missing.
		for _, breach := range ContractBreaches(objects, p.Type) {
			c.breaches = append(c.breaches, Finding{
				Check: "contract", Rule: breach.Rule, Providers: []string{p.Name},
				Finding: finding.Finding{Message: fmt.Sprintf("%s: %s", p.Name, breach.Message), Cure: breach.Cure},
				id:      p.Name + breach.Message,
			})
		}
	}
}
