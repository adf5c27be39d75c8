package prepare

import (
	"path/filepath"

	"github.com/tilt-prepare/tilt-prepare/internal/model/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/model/workload"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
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

func (onHost) writeBuildFiles(string) error { return nil }

func (h onHost) patch(controller workload.Container, objects []*manifest.Object) []*manifest.Object {
	h.warnAll(controller.PatchForHost(h.spec.ExtraArgs))
	return workload.WithoutHostCertificates(objects, controller)
}

type inPod struct{ *providerRenderer }

func (p inPod) writeBuildFiles(goVersion string) error {
	spec := p.spec
	// Tilt wants the image's context to exist when it loads.
	if err := p.write(filepath.Join(p.dir.ImageContext(spec.Name), liveDirMarker), nil, files.Public); err != nil {
		return err
	}
	return p.write(p.dir.Dockerfile(spec.Name), dockerfile(spec.Config, spec.BaseImage, goVersion), files.Public)
}

func (p inPod) patch(controller workload.Container, objects []*manifest.Object) []*manifest.Object {
	p.warnAll(controller.PatchForPod(workload.PodOptions{
		Image: p.Provider.Build.Image, ExtraArgs: p.spec.ExtraArgs, Debug: p.spec.Debug,
		ConfigDigest: configDigest(objects),
	}))
	return objects
}
