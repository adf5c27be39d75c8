package render

import (
	stderrors "errors"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest/workload"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/cache"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/catalog"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
	"github.com/tilt-prepare/tilt-prepare/plan"
	"github.com/tilt-prepare/tilt-prepare/provider"
)

// placement is the part of rendering that depends on where a controller runs.
type placement interface {
	// writeBuildFiles writes what Tilt needs, besides the binary, when it loads.
	writeBuildFiles(job cache.Job, dir workdir.Dir, build *plan.Build, goVersion string) error
	// patch changes the controller's workload, and returns those of the objects that will be applied.
	patch(controller workload.Container, image string, objects []*manifest.Object) []*manifest.Object
}

func placementOf(spec providerSpec, warn warnFunc) placement {
	if spec.Run == provider.RunHost {
		return onHost{spec, warn}
	}
	return inPod{spec, warn}
}

type onHost struct {
	spec providerSpec
	warn warnFunc
}

func (h onHost) writeBuildFiles(cache.Job, workdir.Dir, *plan.Build, string) error {
	if len(h.spec.Config.ImageFiles) > 0 {
		h.warn("image_files are not put in place, since it runs on the host", "use `run: pod` where it needs them")
	}
	return nil
}

func (h onHost) patch(controller workload.Container, _ string, objects []*manifest.Object) []*manifest.Object {
	h.warn.all(controller.PatchForHost(h.spec.ExtraArgs))
	return workload.WithoutHostCertificates(objects, controller)
}

type inPod struct {
	spec providerSpec
	warn warnFunc
}

func (p inPod) writeBuildFiles(job cache.Job, dir workdir.Dir, build *plan.Build, goVersion string) error {
	spec := p.spec
	// Tilt wants the image's context to exist when it loads.
	if err := job.Write(filepath.Join(dir.ImageContext(spec.Name), liveDirMarker), nil, files.Public); err != nil {
		return err
	}

	// Tilt wants the Dockerfile too, so it is written even if one of image_files is missing.
	missing := planImageFiles(spec.Definition, job.Inputs, build)
	recipe := dockerfile(spec.Config, build.ImageFiles, spec.BaseImage, goVersion)
	if err := job.Write(dir.Dockerfile(spec.Name), recipe, files.Public); err != nil {
		return err
	}
	return missing
}

// planImageFiles gives each of image_files a place in the image's context, to which a build copies it. It fails if one
// is missing and the provider has no generator that may write it.
func planImageFiles(d catalog.Definition, record *cache.Recorder, build *plan.Build) error {
	config := d.Config
	var missing []error
	for i, typed := range slices.Sorted(maps.Keys(config.ImageFiles)) {
		file := plan.ImageFile{
			From: d.Path(typed, record), To: config.ImageFiles[typed],
			Staged: path.Join(workdir.ImageFiles, strconv.Itoa(i)),
		}

		// The build watches the file, so preparing watches it only while it is missing.
		if !record.Probe(file.From) && config.Generate == nil {
			record.Stat(file.From)
			missing = append(missing, finding.New(d.KeyAt["image_files"], "image_files: "+file.From+" does not exist",
				"correct the path, which starts at the provider's folder"))
		}

		if info, err := os.Stat(file.From); strings.HasSuffix(file.To, "/") && (err != nil || !info.IsDir()) {
			file.To += filepath.Base(file.From)
		}
		build.ImageFiles = append(build.ImageFiles, file)
	}
	return stderrors.Join(missing...)
}

func (p inPod) patch(controller workload.Container, image string, objects []*manifest.Object) []*manifest.Object {
	p.warn.all(controller.PatchForPod(workload.PodOptions{
		Image: image, ExtraArgs: p.spec.ExtraArgs, Debug: p.spec.Debug,
		ConfigDigest: configDigest(objects),
	}))
	return objects
}
