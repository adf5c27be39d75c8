package check

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tilt-prepare/tilt-prepare/internal/inspect/contract"
	"github.com/tilt-prepare/tilt-prepare/internal/inspect/logs"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
)

// surveyEvery is the shortest time between two readings of the cluster's objects. A gap must be there in two, since a
// controller sets its conditions, spec and status one after another.
var surveyEvery = 4 * time.Second

// survey is what was last read of the cluster's objects. They are read again only after a write, or while there is a fault.
type survey struct {
	at      time.Time
	isDue   bool
	authors authors

	gaps     []contract.Gap
	findings []Finding
	doubt    string
	err      error
}

func (s *survey) note(r logs.AuditedRequest) {
	if !r.IsWrite() || isExempt(r) {
		return
	}
	if s.authors == nil {
		s.authors = authors{}
	}
	s.isDue = true
	s.authors.note(r)
}

// findInObjects returns the faults that the objects in the cluster show.
func (c *Checker) findInObjects(ctx context.Context) ([]Finding, string, error) {
	s := &c.survey
	if isDue := s.at.IsZero() || s.isDue || len(s.gaps)+len(s.findings) > 0; !isDue || time.Since(s.at) < surveyEvery {
		return s.findings, s.doubt, nil
	}

	gaps, gapsErr := contract.FindGaps(ctx, c.Client, "", "")
	findings, ownersErr := c.findBlockedOwners(ctx)
	doubt := ""
	for _, gap := range gaps {
		if slices.Contains(s.gaps, gap) {
			findings = Merge(findings, c.gapFinding(gap))
		} else {
			doubt = fmt.Sprintf("%s %s, and that may be temporary", gap.Object, gap.Lack)
		}
	}
	*s = survey{at: time.Now(), authors: s.authors, gaps: gaps, findings: findings, doubt: doubt, err: cmp.Or(gapsErr, ownersErr)}
	s.isDue = s.err != nil
	return findings, doubt, nil
}

// gapFinding returns the finding for a gap. It stands for all of the same kind that lack the same.
func (c *Checker) gapFinding(gap contract.Gap) Finding {
	kind := gap.Object.Kind
	found := newFinding("contract", kind, c.manifests.providerOf[manifest.CRDName(gap.Object.Group(), kind)], fmt.Sprintf("%s %s", gap.Object, gap.Lack), gap.Fix)
	found.Rule, found.id = gap.Rule, kind+gap.Lack
	found.Providers = slices.DeleteFunc(found.Providers, func(name string) bool { return name == "" })
	return found
}
