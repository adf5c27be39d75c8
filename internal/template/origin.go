package template

import (
	"context"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tilt-prepare/tilt-prepare/internal/deploy"
	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// folderOf returns a template's folder, relative to its provider's so that it is the same in every checkout.
func folderOf(p *plan.Plan, t plan.Template) string {
	folder := filepath.Dir(t.File)
	if provider := p.Provider(t.Provider); provider != nil {
		if relative, err := filepath.Rel(provider.Context, folder); err == nil {
			return relative
		}
	}
	return folder
}

// templateOf returns the name of the enabled template that a record belongs to, or "". A record goes by provider and
// flavor, since a template's name depends on what else is enabled.
func templateOf(p *plan.Plan, record deploy.Record) string {
	origin := record.Origin
	candidates := slices.DeleteFunc(slices.Clone(p.Templates), func(t plan.Template) bool {
		if t.ClusterClass != origin.ClusterClass {
			return true
		}
		if origin.DisplayName != "" {
			return !couldBeNamed(t, origin.DisplayName) || !hasKindsOf(t, record)
		}
		return t.Provider != origin.Provider || t.Flavor != origin.Flavor
	})
	if len(candidates) > 1 {
		isElsewhere := func(t plan.Template) bool { return folderOf(p, t) != origin.Folder }
		candidates = slices.DeleteFunc(candidates, isElsewhere)
	}
	if len(candidates) != 1 {
		return ""
	}
	return candidates[0].Name
}

// couldBeNamed reports whether a template has a name now, or would with other providers enabled.
func couldBeNamed(t plan.Template, name string) bool {
	qualified := []string{t.Flavor, t.Provider + "-" + t.Flavor}
	return t.Name == name || slices.Contains(qualified, strings.TrimSuffix(name, ".clusterclass"))
}

// hasKindsOf reports whether a template names every kind that a record lists. That tells one provider's flavor from
// another's in a record that has only a display name.
func hasKindsOf(t plan.Template, record deploy.Record) bool {
	text, _ := userfile.ReadText(t.File, userfile.MaxTemplate) // One that cannot be read names none.
	return !slices.ContainsFunc(record.Objects, func(entry deploy.Applied) bool {
		return !regexp.MustCompile(`\b` + regexp.QuoteMeta(entry.Kind) + `\b`).Match(text)
	})
}

// readRecords returns the records of all templates.
func readRecords(ctx context.Context, client *kube.Client) ([]deploy.Record, error) {
	records, err := deploy.ReadRecords(ctx, client)
	return slices.DeleteFunc(records, func(record deploy.Record) bool { return record.Origin == nil }), err
}

// Selection picks what was applied from templates. An empty field matches all, but ClusterClasses go only by name.
type Selection struct {
	// Template is a template's name in the plan.
	Template, Namespace, ClusterName string
}

// isAt reports whether a record has the selection's namespace and cluster name.
func (s Selection) isAt(record deploy.Record) bool {
	hasNamespace := s.Namespace == "" || s.Namespace == record.Origin.Namespace
	hasName := s.ClusterName == "" || s.ClusterName == record.Origin.Cluster
	return hasNamespace && hasName
}

// filter returns the selected ones among the records of templates.
func (s Selection) filter(p *plan.Plan, records []deploy.Record) []deploy.Record {
	return slices.DeleteFunc(slices.Clone(records), func(record deploy.Record) bool {
		if s.Template == "" {
			return !s.isAt(record) || record.Origin.ClusterClass
		}
		return !s.isAt(record) || templateOf(p, record) != s.Template
	})
}
