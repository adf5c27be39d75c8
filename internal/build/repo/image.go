package repo

import (
	"cmp"
	"encoding/json"
	stderrors "errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/supervisor"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
	"github.com/tilt-prepare/tilt-prepare/plan"
	"github.com/tilt-prepare/tilt-prepare/provider"
)

const nonRootUser = "65532:65532"

// officialImages starts the full name of Docker Hub's own images. podman may refuse a short one, or ask about it.
const officialImages = "docker.io/library/"

// liveDirMarker is a file in the image's context that makes the live folder exist in a pod that mounts no volume there.
const liveDirMarker = supervisor.LiveDir + "/.keep"

// dockerfile returns the image's recipe. It downloads nothing, unless the provider's own commands do.
// Those are written for upstream's two stages, which start from the Go image.
func dockerfile(config provider.Config, imageFiles []plan.ImageFile, baseImage, goVersion string) []byte {
	goImage := officialImages + "golang:" + cmp.Or(goVersion, "1")
	helper, build := config.AdditionalDockerHelperCommands, config.AdditionalDockerBuildCommands
	var lines []string
	if helper != "" || build != "" {
		baseImage = cmp.Or(baseImage, goImage)
		lines = append(lines, "FROM "+goImage+" AS tilt-helper", helper)
	}
	entrypoint, _ := json.Marshal(supervisor.Entrypoint) // This value can always be encoded.
	lines = append(lines,
		"FROM "+cmp.Or(baseImage, officialImages+"alpine:3")+" AS tilt",
		"USER 0:0",
		"WORKDIR /",
		"ARG binary_name="+supervisor.BinaryFile,
		// Tilt may start on an image just after .tiltbuild was deleted. That must fail, and not replace a pod that runs.
		"COPY "+supervisor.ProgramFile+" /",
		fmt.Sprintf("COPY --chown=%s . /", nonRootUser),
		"ADD "+workdir.ImageBasics+" /",
	)
	// Another base has users of its own, which these would replace.
	if baseImage == "" {
		lines = append(lines, "ADD "+workdir.ImageUsers+" /")
	}
	for _, file := range imageFiles {
		paths, _ := json.Marshal([]string{file.Staged, file.To}) // This value can always be encoded.
		lines = append(lines, "COPY "+string(paths))
	}
	lines = append(lines, build, "USER "+nonRootUser, "ENV USER=nonroot HOME=/home/nonroot", "ENTRYPOINT "+string(entrypoint))
	return []byte(strings.Join(lines, "\n") + "\n")
}

// planImage writes what Tilt needs for a pod's image, besides the binary, when it loads.
func (p Planner) planImage(build *plan.Build, goVersion string) error {
	if p.Run == provider.RunHost {
		if len(p.Config.ImageFiles) > 0 {
			p.Warn("image_files are not put in place, since it runs on the host", "use `run: pod` where it needs them")
		}
		return nil
	}

	// Tilt wants the image's context to exist when it loads.
	if err := p.Job.Write(filepath.Join(p.Dir.ImageContext(p.Name), liveDirMarker), nil, files.Public); err != nil {
		return err
	}

	// Tilt wants the Dockerfile too, so it is written even if one of image_files is missing.
	missing := p.planImageFiles(build)
	recipe := dockerfile(p.Config, build.ImageFiles, p.BaseImage, goVersion)
	if err := p.Job.Write(p.Dir.Dockerfile(p.Name), recipe, files.Public); err != nil {
		return err
	}
	return missing
}

// planImageFiles gives each of image_files a place in the image's context, to which a build copies it. It fails if one
// is missing and the provider has no generator that may write it.
func (p Planner) planImageFiles(build *plan.Build) error {
	config, record := p.Config, p.Job.Inputs
	var missing []error
	for i, typed := range slices.Sorted(maps.Keys(config.ImageFiles)) {
		file := plan.ImageFile{
			From: p.Resolver.Path(typed, record), To: config.ImageFiles[typed],
			Staged: path.Join(workdir.ImageFiles, strconv.Itoa(i)),
		}

		// The build watches the file, so preparing watches it only while it is missing.
		if !record.Probe(file.From) && config.Generate == nil {
			record.Stat(file.From)
			missing = append(missing, finding.New(p.ImageFilesAt, "image_files: "+file.From+" does not exist",
				"correct the path, which starts at the provider's folder"))
		}

		info, err := os.Stat(file.From)
		isFile := err != nil || !info.IsDir()
		if strings.HasSuffix(file.To, "/") && isFile {
			file.To += filepath.Base(file.From)
		}
		build.ImageFiles = append(build.ImageFiles, file)
	}
	return stderrors.Join(missing...)
}
