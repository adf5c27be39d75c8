package render

import (
	"cmp"
	"context"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest/subst"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/cache"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/catalog"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/kustomize"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
)

// source is a provider's manifests as its repo or release has them, with no variable substituted.
type source struct {
	kustomize.Result
	// file is set for a release. Its whole text is then one document, since it may not be YAML until it is substituted.
	file string
	// literal is set for a chart's output, in which ${X} belongs to a script and is not substituted.
	literal bool
}

// loadSource returns a provider's manifests with its patches.
func loadSource(
	ctx context.Context, d catalog.Definition, record *cache.Recorder, checkedSchemas []string,
) (source, error) {
	loaded, err := loadUnpatched(ctx, d, record, checkedSchemas)
	if err != nil || len(d.Config.Patches) == 0 {
		return loaded, err
	}
	return loaded.patched(d, record)
}

// loadUnpatched returns a provider's manifests from its release, its chart or its kustomization.
func loadUnpatched(
	ctx context.Context, d catalog.Definition, record *cache.Recorder, checkedSchemas []string,
) (source, error) {
	switch {
	case d.Components.Path != "":
		text, err := record.ReadText(d.Components.Path, userfile.MaxManifest)
		if err != nil && !errors.As(err, new(*finding.Finding)) {
			fix := "check capi_url and capi_version"
			if d.Config.Release != "" {
				fix = "correct the path, which starts at the settings file's folder"
			}
			err = finding.New(d.KeyAt["release"], "reading the release: "+err.Error(), fix)
		}
		return source{Result: kustomize.Result{Documents: [][]byte{text}}, file: d.Components.Path}, err
	case d.Config.Helm != nil:
		chart := *d.Config.Helm
		chart.Chart, chart.Values = d.Path(chart.Chart, record), d.Paths(chart.Values, record)
		chart.Release, chart.Namespace = cmp.Or(chart.Release, d.Name), helmNamespace(d)
		objects, err := Chart(ctx, chart, record)
		if err != nil {
			return source{}, err
		}
		stream, err := manifest.Encode(objects)
		return source{Result: kustomize.Result{Documents: manifest.Split(stream)}, literal: true}, err
	}

	result, err := kustomize.Build(ctx, kustomize.Request{
		Dir: KustomizeFolder(d, record), Flags: d.Config.KustomizeOptions,
		Inputs: record, CheckedSchemas: checkedSchemas,
	})
	return source{Result: result}, err
}

// KustomizeFolder returns the folder of a provider's kustomization. The default is config/default, unless that is only a
// part of the kustomization in config, as in the layout of Cluster API v1alpha3.
func KustomizeFolder(d catalog.Definition, record *cache.Recorder) string {
	if d.Config.KustomizeFolder != "" {
		return d.Path(d.Config.KustomizeFolder, record)
	}

	part := d.Path("config/default", record)
	if whole := filepath.Dir(part); kustomize.Includes(whole, part, record) {
		return whole
	}
	return part
}

func helmNamespace(d catalog.Definition) string {
	if d.Config.Helm == nil {
		return ""
	}
	return cmp.Or(d.Config.Helm.Namespace, d.Name+"-system")
}

// Components returns a provider's manifests as a release would publish them, with the variables left for clusterctl.
func Components(ctx context.Context, d catalog.Definition) ([]byte, error) {
	loaded, err := loadSource(ctx, d, cache.NewRecorder(nil), nil)
	stream := loaded.Schemas.Restore(manifest.Join(loaded.Documents))
	if loaded.literal {
		stream = subst.Escape(stream)
	}
	return stream, err
}

// Objects returns a provider's objects with every variable at its default.
func Objects(ctx context.Context, d catalog.Definition) ([]*manifest.Object, error) {
	record := cache.NewRecorder(func(string) (string, bool) { return "", false })
	loaded, err := loadSource(ctx, d, record, nil)
	if err != nil {
		return nil, err
	}
	objects, _, err := loaded.substitute(record)
	return objects, err
}

// variableUse says how a source's variables were used.
type variableUse struct {
	all, unset, inSecrets []string
	// unsetFields are the fields that lack a value because of an unset variable.
	unsetFields []manifest.Field
}

// substitute returns the source's objects with their variables filled in.
func (s source) substitute(record *cache.Recorder) ([]*manifest.Object, variableUse, error) {
	var objects []*manifest.Object
	var used variableUse
	for _, document := range s.Documents {
		parsed, err := s.substituteDocument(document, record, &used)
		if err != nil {
			if unchanged, _ := manifest.ParseDocument(document); s.file == "" && len(unchanged) > 0 {
				err = errors.Wrapf(err, "in %s, as kustomize prints it", unchanged[0].Ref())
			}
			return nil, used, err
		}
		objects = append(objects, parsed...)
	}

	slices.Sort(used.unset)
	slices.Sort(used.inSecrets)
	used.unset, used.inSecrets = slices.Compact(used.unset), slices.Compact(used.inSecrets)
	return objects, used, nil
}

func (s source) substituteDocument(
	document []byte, record *cache.Recorder, used *variableUse,
) ([]*manifest.Object, error) {
	switch {
	case s.literal:
		return manifest.ParseDocument(document)
	case s.file == "" && !subst.MayHaveVariables(document):
		return manifest.ParseDocument(subst.Unescape(document))
	}

	template, err := subst.Parse(s.file, string(document))
	if err != nil {
		return nil, err
	}
	used.all = append(used.all, template.Names()...)
	objects, err := template.Objects(record.Variable)
	if err != nil {
		return nil, err
	}
	if err := checkBase64(template, record.Variable, objects); err != nil {
		return nil, err
	}

	used.unset = append(used.unset, template.Missing(record.Variable)...)
	used.inSecrets = append(used.inSecrets, template.SecretVariables()...)
	used.unsetFields = append(used.unsetFields, unsetFields(template, record.Variable, objects)...)
	return objects, nil
}

// readAdditional returns the objects of a provider's additional resources, in which nothing is substituted.
func readAdditional(d catalog.Definition, record *cache.Recorder) ([]*manifest.Object, error) {
	var objects []*manifest.Object
	listed := slices.Concat(d.Config.AdditionalUncategorizedResources, d.Config.AdditionalResources)
	for _, path := range d.Paths(listed, record) {
		text, err := record.ReadText(path, userfile.MaxManifest)
		if errors.As(err, new(*fs.PathError)) {
			return nil, finding.New(finding.Position{File: path}, "this additional resource cannot be read",
				"generate it, or correct the path in the provider's config")
		} else if err != nil {
			return nil, err
		}

		parsed, err := manifest.Parse(path, text)
		if err != nil {
			return nil, err
		}
		objects = append(objects, parsed...)
	}
	return objects, nil
}
