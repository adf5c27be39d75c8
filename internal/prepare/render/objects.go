package render

import (
	"cmp"
	"slices"

	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/cache"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/kustomize"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/digest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// Set is a rendered set of manifests: a provider's or an addon's.
type Set struct {
	Manifests plan.Manifests
	Summaries []Summary
	// CheckedSchemas are the CRD schemas that the next rendering need not parse again.
	CheckedSchemas []string
}

// Summary is enough of an object to tell whether another provider ships the same.
type Summary struct {
	Ref    manifest.Ref
	Digest string
}

// summarize counts the main objects, and keeps a summary of the additional ones too.
func (s *Set) summarize(main, additional []*manifest.Object) {
	s.Manifests.Objects = len(main)
	for _, o := range main {
		if o.Ref().IsCRD() {
			s.Manifests.CRDs++
		}
	}

	all := slices.Concat(main, additional)
	s.Manifests.CRDDigest = digestOf(all, manifest.Ref.IsCRD)
	for _, o := range all {
		s.Manifests.HasWorkloads = s.Manifests.HasWorkloads || o.Ref().IsWorkload()
		s.Summaries = append(s.Summaries, Summary{o.Ref(), digestWithoutOwner(o)})
	}
}

// digestWithoutOwner returns an object's digest, without the labels that say which provider it belongs to.
func digestWithoutOwner(o *manifest.Object) string {
	o = o.Copy()
	o.SetLabel(manifest.ProviderLabel, "")
	o.SetLabel(manifest.ClusterctlLabel, "")
	return digest.Of(o.Object)
}

// digestOf returns one digest of all the wanted objects.
func digestOf(objects []*manifest.Object, wanted func(manifest.Ref) bool) string {
	var parts []any
	for _, o := range objects {
		if wanted(o.Ref()) {
			parts = append(parts, o.Object)
		}
	}
	return digest.Of(parts...)
}

// needsCertManager reports whether some objects use cert-manager and do not install it.
func needsCertManager(objects []*manifest.Object) bool {
	bringsItsOwn := slices.ContainsFunc(objects, func(o *manifest.Object) bool {
		return o.Ref() == manifest.CertificateCRD()
	})
	return !bringsItsOwn && manifest.Any(objects, manifest.Ref.IsCertManagerKind)
}

// writeObjects writes one of the set's files, with the schemas put back.
func (s *Set) writeObjects(job cache.Job, path string, objects []*manifest.Object, schemas kustomize.Schemas) error {
	stream, err := manifest.Encode(objects)
	if err != nil {
		return err
	}
	if err := job.Write(path, schemas.Restore(stream), files.Private); err != nil {
		return err
	}

	s.Manifests.Files = append(s.Manifests.Files, path)
	s.Manifests.Digest = digest.Of(s.Manifests.Digest, job.Digest(path))
	return nil
}

// namespaceOf returns the main namespace of some objects. It prefers a workload's, since manifests may hold several
// Namespaces or none.
func namespaceOf(objects []*manifest.Object) string {
	var ofWorkload, declared, ofAny string
	for _, o := range objects {
		ofAny = cmp.Or(ofAny, o.GetNamespace())
		if o.Ref().IsWorkload() {
			ofWorkload = cmp.Or(ofWorkload, o.GetNamespace())
		} else if o.Ref().IsNamespace() {
			declared = cmp.Or(declared, o.GetName())
		}
	}
	return cmp.Or(ofWorkload, declared, ofAny, "default")
}

// CRDDigest returns the digest of a CRD in some rendered manifests. Unlike its Summary's, it does not depend on how
// the text of the schemas is laid out.
func CRDDigest(manifests *plan.Manifests, crd manifest.Ref) string {
	objects, _ := manifest.ReadNamed(crd.Name, manifests.Files...) // They were just written or checked.
	for _, o := range objects {
		if o.Ref().IsCRD() {
			return digestWithoutOwner(o)
		}
	}
	return ""
}
