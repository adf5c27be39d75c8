package userfile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest returns the known name that a misspelt one was probably meant to be, or "".
func Nearest(name string, known []string) string {
	typed := strings.Join(words(name), "")
	nearest, least := "", max(2, len(typed)/3)+1
	for _, candidate := range known {
		if len(typed) > 2*len(candidate)+2 {
			continue
		}
		distance := levenshtein.ComputeDistance(typed, strings.Join(words(candidate), ""))
		if distance < least && !differInAWord(words(name), words(candidate)) {
			nearest, least = candidate, distance
		}
	}
	return nearest
}

func words(name string) []string {
	return strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return r == '-' || r == '_' })
}

// differInAWord reports whether two names share some words, and have for another two that are no slip of each other.
// The shared ones would make caaph_version look like capi_version.
func differInAWord(typed, known []string) bool {
	if len(typed) != len(known) || len(typed) == 1 {
		return false
	}
	sorted := func(word string) []byte { return slices.Sorted(slices.Values([]byte(word))) }
	for i, word := range typed {
		// In a short word one letter in place of another makes a different word, as in capz and capi.
		allowed := len(known[i]) / 4
		if len(known[i]) <= 4 {
			allowed = min(1, max(len(word)-len(known[i]), len(known[i])-len(word)))
		}
		if levenshtein.ComputeDistance(word, known[i]) > allowed && !slices.Equal(sorted(word), sorted(known[i])) {
			return true
		}
	}
	return false
}

// Suggest returns a fix for a misspelt name: the nearest known name or, when none is near, all of them.
func Suggest(name string, known []string) string {
	switch nearest := Nearest(name, known); {
	case nearest != "":
		return fmt.Sprintf("did you mean %q?", nearest)
	case len(known) == 0:
		return "none is known"
	}
	return "choose from " + strings.Join(known, ", ")
}
