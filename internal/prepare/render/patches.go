package render

import (
	"io/fs"
	"slices"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest/subst"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/cache"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/catalog"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/kustomize"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
	"github.com/tilt-prepare/tilt-prepare/provider"
)

// patched returns the source with a provider's patches applied.
func (s source) patched(d catalog.Definition, record *cache.Recorder) (_ source, err error) {
	patches := slices.Clone(d.Config.Patches)
	for i := range patches {
		patches[i].Patch, err = patchText(d, patches[i], record)
		if err != nil {
			return s, err
		}
	}

	if s.literal {
		// The result will be substituted for the sake of the patches, so the chart's own text is escaped.
		for i, document := range s.Documents {
			s.Documents[i] = subst.Escape(document)
		}
	}
	if s.file != "" {
		whole, err := manifest.ForKustomize(s.file, s.Documents[0])
		if err != nil {
			return s, err
		}
		s.Documents = [][]byte{whole}
	}

	result, err := kustomize.Patch(s.Result, patches)
	return source{Result: result}, err
}

// patchText returns a patch's own text or that of its file, within the limits.
func patchText(d catalog.Definition, patch provider.Patch, record *cache.Recorder) (string, error) {
	if patch.Path == "" {
		if _, err := userfile.Stream("", []byte(patch.Patch)); err != nil {
			mistake := finding.All(err)[0]
			return "", finding.New(patch.Position, "in this patch: "+mistake.Message, mistake.Cure)
		}
		return patch.Patch, nil
	}

	path := d.PatchPath(patch.Path, record)
	text, err := record.ReadText(path, userfile.MaxManifest)
	if errors.As(err, new(*fs.PathError)) {
		return "", finding.New(patch.Position, "the patch "+path+" cannot be read", "correct the path")
	}
	if err == nil {
		_, err = userfile.Stream(path, text)
	}
	return string(text), err
}
