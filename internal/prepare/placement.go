package prepare

import (
	"cmp"
	stderrors "errors"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/model/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/model/workdir"
	"github.com/tilt-prepare/tilt-prepare/internal/model/workload"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/plan"
	"github.com/tilt-prepare/tilt-prepare/provider"
)

// placement is the part of rendering that depends on where a controller runs.
type placement interface {
	// writeBuildFiles writes what Tilt needs, besides the binary, when it loads.
	writeBuildFiles(goVersion string) error
	// patch changes the controller's workload, and returns those of the objects that will be applied.
	patch(controller workload.Container, objects []*manifest.Object) []*manifest.Object
}

func (r *providerRenderer) placement() placement {
	if r.spec.Run == provider.RunHost {
		return onHost{r}
	}
	return inPod{r}
}

type onHost struct{ *providerRenderer }

func (h onHost) writeBuildFiles(string) error {
	if len(h.spec.Config.ImageFiles) > 0 {
		h.warn("image_files are not put in place, since it runs on the host", "use `run: pod` where it needs them")
	}
	return nil
}

func (h onHost) patch(controller workload.Container, objects []*manifest.Object) []*manifest.Object {
	h.warnAll(controller.PatchForHost(h.spec.ExtraArgs))
	return workload.WithoutHostCertificates(objects, controller)
}

type inPod struct{ *providerRenderer }

func (p inPod) writeBuildFiles(goVersion string) error {
	spec := p.spec
	// Tilt wants the image's context to exist when it loads.
	if err := p.job.Write(filepath.Join(p.dir.ImageContext(spec.Name), liveDirMarker), nil, files.Public); err != nil {
		return err
	}
	missing := p.planImageFiles()
	recipe := dockerfile(spec.Config, p.Provider.Build.ImageFiles, spec.BaseImage, goVersion)
	return cmp.Or(p.job.Write(p.dir.Dockerfile(spec.Name), recipe, files.Public), missing)
}

// planImageFiles gives each of image_files a place in the image's context, to which a build copies it. It fails if one
// is missing that no generator may write.
func (p inPod) planImageFiles() error {
	build, config := p.Provider.Build, p.spec.Config
	var missing []error
	for i, typed := range slices.Sorted(maps.Keys(config.ImageFiles)) {
		file := plan.ImageFile{
			From: p.spec.Path(typed, p.job.Inputs), To: config.ImageFiles[typed],
			Staged: path.Join(workdir.ImageFiles, strconv.Itoa(i)),
		}
		// A folder's entries are the build's to watch.
		if !p.job.Inputs.Probe(file.From) && config.Generate == nil {
			p.job.Inputs.Stat(file.From)
			missing = append(missing, finding.New(p.spec.KeyAt["image_files"], "image_files: "+file.From+" does not exist",
				"correct the path, which starts at the provider's folder"))
		}
		if info, err := os.Stat(file.From); strings.HasSuffix(file.To, "/") && (err != nil || !info.IsDir()) {
			file.To += filepath.Base(file.From)
		}
		build.ImageFiles = append(build.ImageFiles, file)
	}
	return stderrors.Join(missing...)
}

func (p inPod) patch(controller workload.Container, objects []*manifest.Object) []*manifest.Object {
	p.warnAll(controller.PatchForPod(workload.PodOptions{
		Image: p.Provider.Build.Image, ExtraArgs: p.spec.ExtraArgs, Debug: p.spec.Debug,
		ConfigDigest: configDigest(objects),
	}))
	return objects
}
