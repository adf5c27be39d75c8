package userfile

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/tilt-prepare/tilt-prepare/finding"
)

// CheckName reports a name that could not safely be part of a file name, a Tilt resource's name and an annotation.
func (f *File) CheckName(at finding.Position, name string) {
	const alphanumeric = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	startsWell := strings.IndexAny(name, alphanumeric) == 0
	if !startsWell || len(name) > 63 || strings.Trim(name, alphanumeric+"._-") != "" {
		f.Report(at, fmt.Sprintf("the name %q is not allowed", name),
			"use up to 63 letters, digits, dots, dashes and underscores, starting with a letter or digit")
	}
}

// checkVariableName warns of a name that no ${...} can refer to. clusterctl's names are letters, digits and underscores.
func (f *File) checkVariableName(at finding.Position, name string) {
	isForeign := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '_' }
	if name != "" && !strings.ContainsFunc(name, isForeign) {
		return
	}

	// What follows an = or the like may be a value, and so a secret.
	if end := strings.IndexFunc(name, func(r rune) bool { return isForeign(r) && !strings.ContainsRune("${}.-", r) }); end >= 0 {
		name = name[:end] + "..."
	}
	f.Warn(at, fmt.Sprintf("%q cannot be a variable's name, so no ${...} gets its value", name),
		"write `NAME: value`, with only letters, digits and underscores in the name")
}
