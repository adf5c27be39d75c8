package userfile

import (
	"fmt"
	"strings"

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
