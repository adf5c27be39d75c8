package discover

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/cache"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/catalog"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/kustomize"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/digest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/redact"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
	"github.com/tilt-prepare/tilt-prepare/internal/tilt"
	"github.com/tilt-prepare/tilt-prepare/plan"
	"github.com/tilt-prepare/tilt-prepare/settings"
)

// Flavor is a template that has a `path` in the settings.
type Flavor struct {
	// key is its name under `templates`.
	key string
	// template has that path as its File.
	template plan.Template
}

// ID identifies the flavor's files.
func (f Flavor) ID() cache.ID {
	return cache.ID{Name: tilt.SafeName(f.template.Flavor) + "-" + digest.Of(f.key)[:8], Kind: cache.Flavor}
}

// Flavors returns the templates that the settings define for the enabled providers.
func Flavors(s *settings.Settings, providers *catalog.Catalog) (flavors []Flavor) {
	for _, key := range slices.Sorted(maps.Keys(s.Templates)) {
		typed := s.Templates[key].Path
		if typed == "" {
			continue
		}

		path := userfile.ResolvePath(s.Dir, typed)
		owner, name, isQualified := strings.Cut(key, "/")
		if !isQualified {
			owner, name = providers.OwnerOf(userfile.RealPath(path)), key
		}

		if providers.IsEnabled(owner) {
			template := plan.Template{Provider: owner, File: path}
			template.Flavor, template.ClusterClass = strings.CutSuffix(name, ".clusterclass")
			flavors = append(flavors, Flavor{key, template})
		}
	}
	return flavors
}

// Prepare returns the flavor as one template. If that fails, the template has the error and there is a warning, since
// its provider can still run.
func (f Flavor) Prepare(ctx context.Context, store cache.Store, s *settings.Settings) cache.Outcome[Found] {
	done := cache.Do(ctx, store, f.ID(), f.template, func(job cache.Job, _ Found) (Found, error) {
		template, err := f.read(ctx, job, f.ID().YAML(store.Dir), s.Position("templates", f.key, "path"))
		return Found{Templates: []plan.Template{template}}, err
	})

	if done.Err != nil {
		failed := f.template
		failed.Error = redact.URLs(done.Err.Error())
		done.Result = Found{
			Templates: []plan.Template{failed},
			Warnings:  []*finding.Finding{{Message: "the template " + f.key + " cannot be used: " + failed.Error}},
		}
	}
	return done
}

// read reads the flavor's file, or builds its folder into the file at output. at is the place of its path.
func (f Flavor) read(ctx context.Context, job cache.Job, output string, at finding.Position) (plan.Template, error) {
	template := f.template
	exists, isDir := job.Inputs.Stat(template.File)
	if !exists {
		const fix = "correct the path, which starts at this file's folder"
		return template, finding.New(at, template.File+" does not exist", fix)
	}

	var text []byte
	var err error
	if isDir {
		template.Folder, template.File = template.File, output
		text, err = buildFlavor(ctx, job, template, at)
	} else {
		text, err = job.Inputs.ReadText(template.File, userfile.MaxTemplate)
	}
	if err != nil {
		return template, err
	}

	if err := f.checkClassName(text, at); err != nil {
		return template, err
	}
	err = readVariables(&template, text)
	return template, err
}

// buildFlavor builds a template's Folder into its File, and returns the text.
func buildFlavor(ctx context.Context, job cache.Job, template plan.Template, at finding.Position) ([]byte, error) {
	built, err := kustomize.Build(ctx, kustomize.Request{
		Dir: template.Folder, Key: "path", Position: at, Flags: kustomize.AddonFlags, Inputs: job.Inputs, Plain: true,
	})
	if err != nil {
		return nil, err
	}
	text := manifest.Join(built.Documents)
	return text, job.Write(template.File, text, files.Private)
}

// checkClassName refuses a ClusterClass that is named like a cluster template, since its hooks would wait for ever for
// a Cluster.
func (f Flavor) checkClassName(text []byte, at finding.Position) error {
	has := func(kind string) bool { return regexp.MustCompile(`(?m)^kind: +` + kind + ` *$`).Match(text) }
	if !f.template.ClusterClass && has("ClusterClass") && !has("Cluster") {
		return finding.New(at, "this is a ClusterClass, with no Cluster", "name it "+f.key+".clusterclass")
	}
	return nil
}
