package prepare

import (
	"cmp"
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/model/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/cache"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/kustomize"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/tilt"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/digest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// flavor is a template that has a `path` in the settings. Its File is that path.
type flavor struct {
	plan.Template
	// key is its name under `templates`.
	key string
}

// id names the flavor's files.
func (f flavor) id() string { return tilt.SafeName(f.Flavor) + "-" + digest.Of(f.key)[:8] }

// flavorsWithPath returns the templates that the settings define for the enabled providers.
func (p *Project) flavorsWithPath() (flavors []flavor) {
	for _, key := range slices.Sorted(maps.Keys(p.Settings.Templates)) {
		typed := p.Settings.Templates[key].Path
		if typed == "" {
			continue
		}
		f := flavor{key: key, Template: plan.Template{File: userfile.ResolvePath(p.Settings.Dir, typed)}}
		owner, name, isQualified := strings.Cut(key, "/")
		if !isQualified {
			owner, name = p.Catalog.OwnerOf(userfile.RealPath(f.File)), key
		}
		f.Provider = owner
		f.Flavor, f.ClusterClass = strings.CutSuffix(name, ".clusterclass")
		if p.Catalog.IsEnabled(owner) {
			flavors = append(flavors, f)
		}
	}
	return flavors
}

// prepareFlavor reads a flavor's file, or builds its folder. A failure is the template's own, and leaves its provider
// running.
func (p *Project) prepareFlavor(ctx context.Context, store cache.Store, f flavor) cache.Outcome[foundTemplates] {
	at := p.Settings.Position("templates", f.key, "path")
	done := cache.Do(ctx, store, cache.ID{Name: f.id(), Kind: cache.Flavor}, f, func(j cache.Job, _ foundTemplates) (found foundTemplates, _ error) {
		template := f.Template
		exists, isDir := j.Inputs.Stat(f.File)
		if !exists {
			return found, finding.New(at, f.File+" does not exist", "correct the path, which starts at this file's folder")
		}
		var text []byte
		var err error
		if isDir {
			template.Folder, template.File = f.File, cache.ID{Name: f.id(), Kind: cache.Flavor}.YAML(p.Dir)
			text, err = buildFlavor(ctx, j, template, at)
		} else {
			text, err = j.Inputs.ReadText(f.File, userfile.MaxTemplate)
		}
		if err == nil {
			err = cmp.Or(checkClassName(f, text, at), readVariables(&template, text))
		}
		found.Templates = []plan.Template{template}
		return found, err
	})
	if done.Err != nil {
		f.Error = failedManifests("", done.Err).Error
		done.Result = foundTemplates{
			Templates: []plan.Template{f.Template},
			Warnings:  []*finding.Finding{{Message: "the template " + f.key + " cannot be used: " + f.Error}},
		}
	}
	return done
}

func buildFlavor(ctx context.Context, j cache.Job, template plan.Template, at finding.Position) ([]byte, error) {
	built, err := kustomize.Build(ctx, kustomize.Request{
		Dir: template.Folder, Key: "path", Position: at, Flags: kustomize.AddonFlags, Inputs: j.Inputs, Plain: true,
	})
	if err != nil {
		return nil, err
	}
	text := manifest.Join(built.Documents)
	return text, j.Write(template.File, text, files.Private)
}

// checkClassName refuses a ClusterClass under a cluster's name, whose hooks would wait for a Cluster for ever.
func checkClassName(f flavor, text []byte, at finding.Position) error {
	has := func(kind string) bool { return regexp.MustCompile(`(?m)^kind: +` + kind + ` *$`).Match(text) }
	if !f.ClusterClass && has("ClusterClass") && !has("Cluster") {
		return finding.New(at, "this is a ClusterClass, with no Cluster", "name it "+f.key+".clusterclass")
	}
	return nil
}

// addFlavors adds the flavors to the plan, each in place of a template of its name that was found.
func (p *Project) addFlavors(result *plan.Plan, flavors []cache.Outcome[foundTemplates]) {
	for _, done := range flavors {
		template := done.Result.Templates[0]
		result.Templates = append(slices.DeleteFunc(result.Templates, func(t plan.Template) bool {
			return t.Provider == template.Provider && t.Flavor == template.Flavor && t.ClusterClass == template.ClusterClass
		}), template)
		result.Watch, result.Findings = append(result.Watch, done.Watch...), append(result.Findings, done.Result.Warnings...)
	}
}

// anyNotCached reports whether one of the flavors is stale in a project that may only read.
func anyNotCached(flavors []cache.Outcome[foundTemplates]) bool {
	return slices.ContainsFunc(flavors, func(done cache.Outcome[foundTemplates]) bool { return errors.Is(done.Err, cache.ErrStale) })
}
