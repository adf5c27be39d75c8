package command

import (
	"regexp"
	"strings"
)

// entry matches a variable's name, or the start of one and a star.
var entry = regexp.MustCompile(`^([A-Za-z_][\w.-]*\*?|\*)$`)

// IsVariablePattern reports whether a text can be an entry.
func IsVariablePattern(listed string) bool { return entry.MatchString(listed) }

// MatchesVariable reports whether an entry stands for a name.
func MatchesVariable(listed, name string) bool {
	if prefix, isPattern := strings.CutSuffix(listed, "*"); isPattern {
		return strings.HasPrefix(name, prefix)
	}
	return name == listed
}

// IsReservedVariable reports whether a controller on the host never gets the user's variable of a name. The user's
// kubeconfig, or the address of the cluster in which Tilt itself runs, would lead past the cluster that was checked. The
// temporary folder holds the controller's certificate.
func IsReservedVariable(name string) bool {
	return name == "KUBECONFIG" || name == "TMPDIR" || strings.HasPrefix(name, "KUBERNETES_SERVICE_")
}
