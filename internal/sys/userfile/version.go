package userfile

import (
	"strings"

	"golang.org/x/mod/semver"
)

// CanonicalVersion turns "8.0" into "v8.0.0", and reports whether text is a version at all.
func CanonicalVersion(text string) (string, bool) {
	text = "v" + strings.TrimPrefix(strings.TrimSpace(text), "v")
	return semver.Canonical(text) + semver.Build(text), semver.IsValid(text)
}
