package live

import (
	"bytes"
	"io"
)

// dockerNotice starts the two lines that Tilt prints if no Docker answers at its start. It does so before it reads the
// Tiltfile, so docker_prune_settings cannot prevent them.
// See https://github.com/tilt-dev/tilt/blob/v0.36.3/internal/engine/dockerprune/docker_pruner.go#L62
const dockerNotice = "[Docker Prune] Docker API version too low"

// withoutDockerNotice returns a writer for Tilt's output that leaves those lines out, and passes all else on at once.
// A docker_build that lacks Docker still says so itself.
func withoutDockerNotice(to io.Writer) io.Writer { return &noticeFilter{to: to} }

type noticeFilter struct {
	to io.Writer
	// inNotice is set while the last line was the notice's, so that an indented one is too.
	inNotice bool
}

// Write relies on Tilt, which writes whole lines at its start.
func (f *noticeFilter) Write(output []byte) (int, error) {
	var kept []byte
	for line := range bytes.Lines(output) {
		continuesNotice := f.inNotice && line[0] == '\t'
		f.inNotice = continuesNotice || bytes.HasPrefix(line, []byte(dockerNotice))
		if !f.inNotice {
			kept = append(kept, line...)
		}
	}

	_, err := f.to.Write(kept)
	return len(output), err
}
