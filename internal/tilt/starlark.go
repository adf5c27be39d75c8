package tilt

import (
	_ "embed" // For the Starlark.

	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
)

//go:embed declare.star
var starlark []byte

// WriteStarlark writes the code that declares a plan's resources, and returns its path. The binary carries that
// code, so the two cannot get out of step.
func WriteStarlark(dir workdir.Dir) (string, error) {
	if err := dir.Create(); err != nil {
		return "", err
	}
	path := dir.Join("Tiltfile")
	return path, files.Write(path, starlark, files.Public)
}
