package prepare

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/model/subst"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/catalog"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

type foundTemplates struct {
	Templates []plan.Template
	Warnings  []*finding.Finding
}

func (p *Project) findTemplates(ctx context.Context, d catalog.Definition) outcome[foundTemplates] {
	typed, configured := p.Settings.TemplateDirs[d.Name]
	var dirs []string
	for _, dir := range typed {
		if dir = userfile.ResolvePath(p.Settings.Dir, dir); !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
	}
	if !configured && d.Context != "" {
		dirs = []string{filepath.Join(d.Context, "templates")}
	}
	var at finding.Position
	if configured {
		at = p.Settings.Position("template_dirs", d.Name)
	}
	key := []any{dirs, configured, at}
	return cached(ctx, p, d.Name, templatesKind, key, func(j job, _ foundTemplates) (found foundTemplates, _ error) {
		for _, dir := range dirs {
			before := len(found.Templates)
			for _, entry := range j.List(dir) {
				if err := found.add(j, d.Name, filepath.Join(dir, entry.Name())); err != nil {
					return found, err
				}
			}
			if configured && len(found.Templates) == before {
				message := dir + " has no cluster-template*.yaml or clusterclass-*.yaml"
				found.Warnings = append(found.Warnings, finding.New(at, message, "correct the path"))
			}
		}
		return found, nil
	})
}

// add takes a file if it is named as clusterctl names templates. It fails on one that is over the limit.
func (f *foundTemplates) add(j job, providerName, path string) error {
	stem, isYAML := strings.CutSuffix(filepath.Base(path), ".yaml")
	if stem == "cluster-template" {
		stem += "-default"
	}
	template := plan.Template{Provider: providerName, File: path}
	var isCluster bool
	if template.Flavor, isCluster = strings.CutPrefix(stem, "cluster-template-"); !isCluster {
		template.Flavor, template.ClusterClass = strings.CutPrefix(stem, "clusterclass-")
	}
	if !isYAML || !isCluster && !template.ClusterClass {
		return nil
	}
	data, err := j.ReadFile(path, userfile.MaxTemplate)
	if errors.As(err, new(*finding.Finding)) {
		return err
	} else if err != nil {
		return nil // A folder of that name.
	}
	var parsed *subst.Template
	if data, err = userfile.Text(path, data); err == nil {
		parsed, err = subst.Parse(path, string(data))
	}
	if err != nil {
		f.Warnings = append(f.Warnings, finding.All(err)...)
	} else {
		for _, variable := range parsed.Variables() {
			template.Variables = append(template.Variables, plan.Variable(variable))
		}
		template.SecretVariables = parsed.SecretVariables()
	}
	f.Templates = append(f.Templates, template)
	return nil
}

// unusedTemplateSettings warns of keys under `templates` that are no template's. While a provider that is known is not
// enabled, a key may be for that one, so only a near miss counts.
func (p *Project) unusedTemplateSettings(result *plan.Plan) (warnings []*finding.Finding) {
	var known []string
	for _, template := range result.Templates {
		known = append(known, template.SettingsKeys()...)
	}
	slices.Sort(known)
	known = slices.Compact(known)
	isIncomplete := func(current plan.Provider) bool { return current.Error != "" || len(current.Downloads) > 0 }
	mayBeAnothers := p.Catalog.HasDisabled() || slices.ContainsFunc(result.Providers, isIncomplete)
	for _, key := range slices.Sorted(maps.Keys(p.Settings.Templates)) {
		if !slices.Contains(known, key) && (!mayBeAnothers || userfile.Nearest(key, known) != "") {
			at := p.Settings.Position("templates", key)
			message := fmt.Sprintf("templates.%s is ignored, since no template has that name", key)
			warnings = append(warnings, finding.New(at, message, userfile.Suggest(key, known)))
		}
	}
	return warnings
}
