package prepare

import (
	"slices"

	"github.com/tilt-prepare/tilt-prepare/internal/model/inventory"
	"github.com/tilt-prepare/tilt-prepare/internal/model/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/cache"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/kustomize"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/digest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
)

// summary is enough of an object to tell whether another provider ships the same.
type summary struct {
	Ref    manifest.Ref
	Digest string
}

// summarize counts the main objects, and keeps a summary of the additional ones too.
func (r *rendered) summarize(main, additional []*manifest.Object) {
	r.Manifests.Objects = len(main)
	for _, o := range main {
		if o.Ref().IsCRD() {
			r.Manifests.CRDs++
		}
	}
	all := slices.Concat(main, additional)
	r.Manifests.CRDDigest = digestOf(all, manifest.Ref.IsCRD)
	for _, o := range all {
		r.Manifests.HasWorkloads = r.Manifests.HasWorkloads || o.Ref().IsWorkload()
		r.Summaries = append(r.Summaries, summary{o.Ref(), digestWithoutOwner(o)})
	}
}

// digestWithoutOwner leaves out the labels that say whose an object is.
func digestWithoutOwner(o *manifest.Object) string {
	o = o.Copy()
	o.SetLabel(inventory.ProviderLabel, "")
	o.SetLabel(inventory.ClusterctlLabel, "")
	return digest.Of(o.Object)
}

func digestOf(objects []*manifest.Object, wanted func(manifest.Ref) bool) string {
	var parts []any
	for _, o := range objects {
		if wanted(o.Ref()) {
			parts = append(parts, o.Object)
		}
	}
	return digest.Of(parts...)
}

func needsCertManager(objects []*manifest.Object) bool {
	bringsItsOwn := slices.ContainsFunc(objects, func(o *manifest.Object) bool {
		return o.Ref() == manifest.CertificateCRD()
	})
	return !bringsItsOwn && manifest.Any(objects, manifest.Ref.IsCertManagers)
}

func (r *rendered) writeObjects(j cache.Job, path string, objects []*manifest.Object, schemas kustomize.Schemas) error {
	stream, err := manifest.Encode(objects)
	if err != nil {
		return err
	}
	if err := j.Write(path, schemas.Restore(stream), files.Private); err != nil {
		return err
	}
	r.Manifests.Files = append(r.Manifests.Files, path)
	r.Manifests.Digest = digest.Of(r.Manifests.Digest, j.Digest(path))
	return nil
}
