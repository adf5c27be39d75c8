package compile

import (
	"os"
	"slices"
	"strings"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/digest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// SettingsDigest changes with the settings that a binary must have been built with to suit its manifests. It leaves out
// the values in linker flags: a change makes Tilt load again, and a value such as the time would then change for ever.
func SettingsDigest(p *plan.Provider) string {
	return digest.Of(p.Build.Run, flags(p, p.Build.LDFlags, nil), p.Build.ImageFiles)
}

// BuiltWith returns the SettingsDigest of a provider's installed binary, or "" if there is none.
func BuiltWith(dir workdir.Dir, name string) string {
	data := files.ReadOrEmpty(dir.BuiltWithFile(name))
	return string(data)
}

// Installed returns what tells a provider's installed build from another. It is "" if there is none.
func Installed(dir workdir.Dir, p *plan.Provider) string {
	switch {
	case p == nil || p.Build == nil:
		return ""
	case p.OnHost():
		binary, _ := digest.Executable(dir.HostBinary(p.Name)) // A missing file has no digest.
		if binary != "" && p.Debug.Port != 0 {
			// Under Delve, a controller takes up other arguments and files as it does another binary.
			return digest.Of(binary, p.Controller)
		}
		return binary
	}

	// An image also has the files and the tools that its settings call for.
	binary, _ := digest.Executable(dir.ImageBinary(p.Name))
	return binary + BuiltWith(dir, p.Name)
}

// LDFlags returns a build's own linker flags, credentials included.
func LDFlags(build *plan.Build) string {
	if real, err := os.ReadFile(build.LDFlagsFile); err == nil {
		return string(real)
	}
	return build.LDFlags
}

// UpstreamTag is the build tag that Cluster API's own Tiltfile gives every provider.
const UpstreamTag = "fieldsv1string"

// libraries are where people set breakpoints, besides their own code.
var libraries = []string{"sigs.k8s.io/cluster-api", "sigs.k8s.io/controller-runtime"}

// Flags returns the flags of `go build` for a provider. Any that differs from the user's own makes Go compile the
// packages that it applies to again, so there are as few as can be.
func Flags(p *plan.Provider, moreTags ...string) []string {
	return flags(p, LDFlags(p.Build), moreTags)
}

func flags(p *plan.Provider, ldflags string, moreTags []string) []string {
	// Stamping the commit would make every commit a new binary.
	flags := []string{"-buildvcs=false"}
	if tags := slices.Concat(moreTags, p.Build.Tags); len(tags) > 0 {
		flags = append(flags, "-tags="+strings.Join(tags, ","))
	}
	if p.Debug.RaceDetector {
		flags = append(flags, "-race")
		if !p.OnHost() {
			// The race detector needs cgo, and the image may have no C library.
			ldflags += " -linkmode=external -extldflags=-static"
		}
	}
	if p.Debug.Port == 0 {
		// This shortens the link, and halves the binary. Traces and profiles do not need what it drops.
		return append(flags, strings.TrimSpace("-ldflags=-s -w "+ldflags))
	}
	for _, pattern := range unoptimised(p) {
		flags = append(flags, "-gcflags="+pattern+"=-N -l")
	}
	// A breakpoint needs the symbols and the real paths, whatever ldflags and GOFLAGS say. Delve starts sooner if it need
	// not unpack the debug data.
	return append(flags, "-trimpath=false", "-ldflags=-compressdwarf=false "+strings.TrimSpace(ldflags+" -s=false -w=false"))
}

// unoptimised returns the patterns of the packages that are compiled for a debugger.
func unoptimised(p *plan.Provider) []string {
	if p.Debug.AllPackages {
		return []string{"all"}
	}
	var patterns []string
	for _, module := range slices.Concat(p.Build.ModulePaths, libraries) {
		patterns = append(patterns, module+"/...")
	}
	return patterns
}
