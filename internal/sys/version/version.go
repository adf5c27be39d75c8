// Package version reads the versions that users write, and knows the program's own.
package version

import (
	"runtime/debug"
	"strings"

	"golang.org/x/mod/semver"
)

// release is set by the linker in release archives.
var release string

// Own returns the version of the running program.
func Own() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && semver.IsValid(info.Main.Version) {
		return info.Main.Version
	}
	return "devel"
}

// Canonical turns "8.0" into "v8.0.0", and reports whether text is a version at all.
func Canonical(text string) (string, bool) {
	text = "v" + strings.TrimPrefix(strings.TrimSpace(text), "v")
	return semver.Canonical(text) + semver.Build(text), semver.IsValid(text)
}
