package discover

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest/subst"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/cache"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/catalog"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
	"github.com/tilt-prepare/tilt-prepare/plan"
	"github.com/tilt-prepare/tilt-prepare/settings"
)

// Found holds some templates, and the warnings about them.
type Found struct {
	Templates []plan.Template
	Warnings  []*finding.Finding
}

// Find returns the templates in a provider's template_dirs, or else in the usual places.
func Find(ctx context.Context, store cache.Store, s *settings.Settings, d catalog.Definition) cache.Outcome[Found] {
	typed, configured := s.TemplateDirs[d.Name]
	var dirs []string
	for _, dir := range typed {
		dir = userfile.ResolvePath(s.Dir, dir)
		if !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
	}

	var at finding.Position
	if configured {
		at = s.Position("template_dirs", d.Name)
	} else if len(d.Templates) > 0 {
		dirs = []string{filepath.Dir(d.Components.Path)}
	} else if d.Context != "" && d.BuiltIn {
		dirs = []string{filepath.Join(d.Context, "templates")}
	} else if d.Context != "" {
		dirs = Folders(d.Context)
	}

	id, key := cache.ID{Name: d.Name, Kind: cache.Templates}, []any{dirs, configured, at}
	return cache.Do(ctx, store, id, key, func(job cache.Job, _ Found) (found Found, _ error) {
		for _, dir := range dirs {
			before := len(found.Templates)
			for _, entry := range job.Inputs.List(dir) {
				if err := found.add(job.Inputs, d.Name, filepath.Join(dir, entry.Name())); err != nil {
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

// byName returns the template that a file's name stands for, if it is named as clusterctl names templates.
func byName(name string) (template plan.Template, isTemplate bool) {
	stem, isYAML := strings.CutSuffix(name, ".yaml")
	if stem == "cluster-template" {
		stem += "-default"
	}
	var isCluster bool
	template.Flavor, isCluster = strings.CutPrefix(stem, "cluster-template-")
	if !isCluster {
		template.Flavor, template.ClusterClass = strings.CutPrefix(stem, "clusterclass-")
	}
	isNamedAsOne := isCluster || template.ClusterClass
	return template, isYAML && isNamedAsOne
}

// add takes a file if it is a template. It fails on one that is over the limit.
func (f *Found) add(record *cache.Recorder, providerName, path string) error {
	template, isTemplate := byName(filepath.Base(path))
	if !isTemplate {
		return nil
	}
	template.Provider, template.File = providerName, path

	data, err := record.ReadFile(path, userfile.MaxTemplate)
	if errors.As(err, new(*finding.Finding)) {
		return err
	} else if err != nil {
		return nil // It is a folder with a template's name.
	}

	// A mistake in the text is only a warning, so that the provider still runs.
	data, err = userfile.Text(path, data)
	if err == nil {
		err = readVariables(&template, data)
	}
	f.Templates, f.Warnings = append(f.Templates, template), append(f.Warnings, finding.All(err)...)
	return nil
}

// FromFile returns a file of any objects as a template.
func FromFile(path string) (plan.Template, error) {
	template := plan.Template{Name: path, File: path}
	text, err := userfile.ReadText(path, userfile.MaxTemplate)
	if err != nil {
		return template, err
	}
	return template, readVariables(&template, text)
}

// readVariables gives a template the variables of its text, and checks that text.
func readVariables(template *plan.Template, text []byte) error {
	parsed, err := subst.Parse(template.File, string(text))
	if err != nil {
		return err
	}
	for _, variable := range parsed.Variables() {
		template.Variables = append(template.Variables, plan.Variable(variable))
	}
	template.SecretVariables = parsed.SecretVariables()
	return checkYAML(template.File, parsed)
}

// checkYAML fails if a template is not YAML whether its variables are words or empty. One of the two may break a sound
// template, in which a variable stands for whole lines or for a key.
func checkYAML(path string, parsed *subst.Template) error {
	var failures []error
	for _, lookup := range []subst.Lookup{
		func(name string) (string, bool) { return name, true },
		func(string) (string, bool) { return "", false },
	} {
		filled, err := parsed.Text(lookup)
		if err != nil {
			return nil // Such a function needs a real value.
		}
		_, err = userfile.Stream(path, []byte(filled))
		if err == nil {
			return nil
		}
		failures = append(failures, err)
	}
	return failures[0]
}
