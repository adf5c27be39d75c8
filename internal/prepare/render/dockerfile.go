package render

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/tilt-prepare/tilt-prepare/internal/supervisor"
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
	entrypoint, _ := json.Marshal(supervisor.Entrypoint)
	lines = append(lines,
		"FROM "+cmp.Or(baseImage, officialImages+"alpine:3")+" AS tilt",
		"USER 0:0",
		"WORKDIR /",
		"ARG binary_name="+supervisor.BinaryFile,
		// Tilt may start on an image just after .tiltbuild was deleted. That must fail, and not replace a pod that runs.
		"COPY "+supervisor.ProgramFile+" /",
		fmt.Sprintf("COPY --chown=%s . /", nonRootUser),
	)
	for _, file := range imageFiles {
		paths, _ := json.Marshal([]string{file.Staged, file.To})
		lines = append(lines, "COPY "+string(paths))
	}
	lines = append(lines, build, "USER "+nonRootUser, "ENTRYPOINT "+string(entrypoint))
	return []byte(strings.Join(lines, "\n") + "\n")
}
