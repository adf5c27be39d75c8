package tiltprepare

import (
	"cmp"
	"io"

	"github.com/tilt-prepare/tilt-prepare/internal/tilt"
)

// WriteTiltfile writes a Tiltfile that declares a plan's resources. It may be saved in any folder.
//
// The resources run the tilt-prepare binary, which also prepares again when a manifest changes. binary is its
// absolute path, or "" for the one on the PATH. $TILT_PREPARE overrides it when Tilt runs.
func WriteTiltfile(w io.Writer, p *Plan, binary string) error {
	loader := tilt.Loader{Binary: cmp.Or(binary, "tilt-prepare"), Dir: p.Dir, SettingsFile: p.SettingsFile}
	_, err := io.WriteString(w, loader.Tiltfile())
	return err
}
