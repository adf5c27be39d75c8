package userfile

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest returns the known name that a misspelt one was probably meant to be, or "".
func Nearest(name string, known []string) string {
	plain := strings.NewReplacer("-", "", "_", "")
	typed := plain.Replace(strings.ToLower(name))
	nearest, least := "", max(2, len(typed)/3)+1
	for _, candidate := range known {
		if len(typed) > 2*len(candidate)+2 {
			continue
		}
		if distance := levenshtein.ComputeDistance(typed, plain.Replace(strings.ToLower(candidate))); distance < least {
			nearest, least = candidate, distance
		}
	}
	return nearest
}

// Suggest returns a cure for a misspelt name: the nearest known name or, when none is near, all of them.
func Suggest(name string, known []string) string {
	switch nearest := Nearest(name, known); {
	case nearest != "":
		return fmt.Sprintf("did you mean %q?", nearest)
	case len(known) == 0:
		return "none is known"
	}
	return "choose from " + strings.Join(known, ", ")
}
