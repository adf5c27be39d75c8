// Package passenv says what the entries of pass_env mean.
package passenv

import (
	"regexp"
	"strings"
)

// entry matches a variable's name, or the start of one and a star.
var entry = regexp.MustCompile(`^([A-Za-z_][\w.-]*\*?|\*)$`)

// IsValid reports whether a text can be an entry.
func IsValid(listed string) bool { return entry.MatchString(listed) }

// Matches reports whether an entry stands for a name.
func Matches(listed, name string) bool {
	if prefix, isPattern := strings.CutSuffix(listed, "*"); isPattern {
		return strings.HasPrefix(name, prefix)
	}
	return name == listed
}

// IsReserved reports whether a controller on the host never gets the user's variable of a name. The user's
// kubeconfig, or the address of the cluster in which Tilt itself runs, would lead past the cluster that was checked. The
// temporary folder holds the controller's certificate.
func IsReserved(name string) bool {
	return name == "KUBECONFIG" || name == "TMPDIR" || strings.HasPrefix(name, "KUBERNETES_SERVICE_")
}
