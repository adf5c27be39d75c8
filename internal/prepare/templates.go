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
	"github.com/tilt-prepare/tilt-prepare/internal/model/templatevars"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/cache"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/catalog"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

type foundTemplates struct {
	Templates []plan.Template
	Warnings  []*finding.Finding
}

func (p *Project) findTemplates(ctx context.Context, store cache.Store, d catalog.Definition) cache.Outcome[foundTemplates] {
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
	return cache.Do(ctx, store, cache.ID{Name: d.Name, Kind: cache.Templates}, key, func(j cache.Job, _ foundTemplates) (found foundTemplates, _ error) {
		for _, dir := range dirs {
			before := len(found.Templates)
			for _, entry := range j.Inputs.List(dir) {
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
func (f *foundTemplates) add(j cache.Job, providerName, path string) error {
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
	data, err := j.Inputs.ReadFile(path, userfile.MaxTemplate)
	if errors.As(err, new(*finding.Finding)) {
		return err
	} else if err != nil {
		return nil // A folder of that name.
	}
	if data, err = userfile.Text(path, data); err == nil {
		err = readVariables(&template, data)
	}
	f.Templates, f.Warnings = append(f.Templates, template), append(f.Warnings, finding.All(err)...)
	return nil
}

// readVariables gives a template the variables of its text.
func readVariables(template *plan.Template, text []byte) error {
	parsed, err := subst.Parse(template.File, string(text))
	if err != nil {
		return err
	}
	for _, variable := range parsed.Variables() {
		template.Variables = append(template.Variables, plan.Variable(variable))
	}
	template.SecretVariables = parsed.SecretVariables()
	return nil
}

// oldTemplateKeys are the ignored settings keys that providers' Tiltfiles put into templates, with their variables.
var oldTemplateKeys = map[string]string{
	"aks_kubernetes_version": "AKS_KUBERNETES_VERSION", "azure_location": "AZURE_LOCATION",
	"az_control_plane_machine_type": "AZURE_CONTROL_PLANE_MACHINE_TYPE", "az_node_machine_type": "AZURE_NODE_MACHINE_TYPE",
	"cluster_class_name": "CLUSTER_CLASS_NAME", "flatcar_version": "FLATCAR_VERSION",
}

// ignoredTemplateKeys warns of each of those keys that is set while a template lacks its value.
func (p *Project) ignoredTemplateKeys(result *plan.Plan) (warnings []*finding.Finding) {
	for _, key := range slices.Sorted(maps.Keys(oldTemplateKeys)) {
		at := p.Settings.Position(key)
		if at.Line == 0 {
			continue
		}
		for _, template := range result.Templates {
			name, place := oldTemplateKeys[key], "kustomize_substitutions"
			// A key that starts with a part of a flavor's name gave that flavor alone its Kubernetes version.
			if part, isVersion := strings.CutSuffix(key, "_kubernetes_version"); isVersion && strings.Contains(template.Flavor, part) {
				name, place = "KUBERNETES_VERSION", "templates."+template.Name+".variables"
			}
			values := templatevars.New(template, p.Settings, nil)
			_, isGiven := values.Given[name]
			if _, fromUser := values.FromUser(name); isGiven || fromUser && name == oldTemplateKeys[key] {
				continue
			}
			if slices.ContainsFunc(template.Variables, func(v plan.Variable) bool { return v.Name == name }) {
				warnings = append(warnings, finding.New(at, key+" is ignored", fmt.Sprintf("set %s under %s", name, place)))
				break
			}
		}
	}
	return warnings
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
		if key != templatevars.AllTemplates && !slices.Contains(known, key) && (!mayBeAnothers || userfile.Nearest(key, known) != "") {
			at := p.Settings.Position("templates", key)
			message := fmt.Sprintf("templates.%s is ignored, since no template has that name", key)
			warnings = append(warnings, finding.New(at, message, userfile.Suggest(key, known)))
		}
	}
	return warnings
}
