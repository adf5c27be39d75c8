package tilt

import (
	_ "embed" // For the Starlark.

	"github.com/tilt-prepare/tilt-prepare/internal/model/workdir"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/plan"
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

// Load is all that one load of the Tiltfile needs. It comes on standard output, because Tilt would watch plan.json
// if it read it, and then load twice for each change.
type Load struct {
	// Binary is the running program, so that every verb is run by the same one.
	Binary string `json:"binary"`
	// Watch is set even with an error, so that its fix starts the next load.
	Watch    []string `json:"watch,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
	// Error stops the load before any resource is declared.
	Error string     `json:"error,omitempty"`
	Table string     `json:"table,omitempty"`
	Plan  *plan.Plan `json:"plan,omitempty"`
}
