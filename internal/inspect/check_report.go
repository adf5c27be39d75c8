package inspect

import (
	"fmt"
	"strings"

	"github.com/tilt-prepare/tilt-prepare/internal/inspect/check"
)

// CheckReport is what `check --output json` prints.
type CheckReport struct {
	Findings []check.Finding `json:"findings"`
	// Ignored are the findings that check.ignore silences.
	Ignored []check.Finding `json:"ignored"`
	// Checked says what was looked at. NotChecked says what could not be, and why.
	Checked    []string `json:"checked"`
	NotChecked []string `json:"not_checked"`
}

// newCheckReport returns the report on a checker's findings. Its lists are never null. lack is what the checker was not
// given, or "".
func newCheckReport(checker *check.Checker, subject check.Subject, findings []check.Finding, lack string) CheckReport {
	checked, notChecked := checker.Coverage()
	report := CheckReport{Findings: []check.Finding{}, Ignored: []check.Finding{}, Checked: append([]string{}, checked...), NotChecked: []string{}}
	for _, found := range findings {
		if found.IsIgnoredBy(subject.Ignored) {
			report.Ignored = append(report.Ignored, found)
		} else {
			report.Findings = append(report.Findings, found)
		}
	}

	if lack != "" {
		report.NotChecked = append(report.NotChecked, lack)
	}
	report.NotChecked = append(report.NotChecked, notChecked...)
	for _, provider := range subject.Providers {
		if provider.Error != "" {
			report.NotChecked = append(report.NotChecked, provider.Name+", which cannot be prepared; `tilt-prepare` says why")
		}
	}
	return report
}

// HasPassed reports whether something was looked at, and no fault was found that counts.
func (r CheckReport) HasPassed() bool { return len(r.Checked) > 0 && len(r.Findings) == 0 }

// Text returns the report for people.
func (r CheckReport) Text() string {
	var text strings.Builder
	for _, found := range r.Findings {
		fmt.Fprintf(&text, "%s: %s\n  %s\n  Its entry for check.ignore: {check: %s, object: %q}\n", found.Check, found.Message, found.Cure, found.Check, found.Object)
	}
	if len(r.Checked) > 0 {
		fmt.Fprintf(&text, "Checked: %s.\n", strings.Join(r.Checked, "; "))
	}
	for _, lack := range r.NotChecked {
		fmt.Fprintf(&text, "Not checked: %s.\n", lack)
	}

	switch {
	case len(r.Checked) == 0:
		text.WriteString("Nothing was checked. Run this in a provider's folder, or where a loop runs")
	case len(r.Findings) == 0:
		text.WriteString("No fault was found")
	case len(r.Findings) == 1:
		text.WriteString("One fault was found")
	default:
		fmt.Fprintf(&text, "%d faults were found", len(r.Findings))
	}
	if len(r.Ignored) > 0 {
		fmt.Fprintf(&text, ", besides %d that check.ignore silences", len(r.Ignored))
	}
	return text.String() + ".\n"
}
