package userfile

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Position is a place in a user's file. Line is 0 when only the file is known.
type Position struct {
	File string
	Line int
}

func (p Position) String() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d", p.File, p.Line)
}

// Errorf returns an error that starts with the position.
func (p Position) Errorf(format string, args ...any) error {
	if p.File == "" {
		return fmt.Errorf(format, args...)
	}
	return fmt.Errorf("%s: %w", p, fmt.Errorf(format, args...))
}

// Suggest returns a cure for a misspelt name: the nearest known name or, when none is near, all of them.
func Suggest(name string, known []string) string {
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
	switch {
	case nearest != "":
		return fmt.Sprintf("did you mean %q?", nearest)
	case len(known) == 0:
		return "none is known"
	}
	return "choose from " + strings.Join(known, ", ")
}
