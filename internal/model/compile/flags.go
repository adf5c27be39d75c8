// Package compile describes what goes into a provider's binary: the flags of `go build`, and the source files.
package compile

import (
	"os"
	"strings"

	"github.com/tilt-prepare/tilt-prepare/internal/model/workdir"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/digest"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// SettingsDigest changes with the settings that a binary must have been built with to suit its manifests.
func SettingsDigest(p *plan.Provider) string { return digest.Of(p.Build.Run, Flags(p)) }

// BuiltWith returns the SettingsDigest of a provider's installed binary, or "" if there is none.
func BuiltWith(dir workdir.Dir, name string) string {
	data, _ := os.ReadFile(dir.BuiltWithFile(name))
	return string(data)
}

// LDFlags returns a build's own linker flags, credentials included.
func LDFlags(build *plan.Build) string {
	if real, err := os.ReadFile(build.LDFlagsFile); err == nil {
		return string(real)
	}
	return build.LDFlags
}

// Flags returns the flags of `go build` for a provider.
func Flags(p *plan.Provider) []string {
	// The tag is upstream's. Stamping the commit would make every commit a new binary.
	tags := append([]string{"fieldsv1string"}, p.Build.Tags...)
	flags := []string{"-tags=" + strings.Join(tags, ","), "-buildvcs=false"}
	// Delve starts sooner if it need not unpack the debug data.
	ldflags := "-compressdwarf=false " + LDFlags(p.Build)
	if p.Debug.RaceDetector {
		flags = append(flags, "-race")
		if !p.OnHost() {
			// The race detector needs cgo, and the image may have no C library.
			ldflags += " -linkmode=external -extldflags=-static"
		}
	}
	if p.Debug.Port != 0 {
		// A breakpoint needs the symbols and the real paths, whatever ldflags and GOFLAGS say.
		flags = append(flags, "-gcflags=all=-N -l", "-trimpath=false")
		ldflags += " -s=false -w=false"
	} else if !p.OnHost() {
		// Each save copies the binary into the pod, and this halves it. Traces and profiles do not need what it drops.
		ldflags = "-s -w " + ldflags
	}
	return append(flags, "-ldflags="+strings.TrimSpace(ldflags))
}
