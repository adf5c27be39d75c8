package userfile

import "strings"

// CheckName reports a name that could not safely be part of a file name, a Tilt resource's name and an annotation.
func (f *File) CheckName(at Position, name string) {
	const alphanumeric = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	if name == "" || len(name) > 63 || !strings.Contains(alphanumeric, name[:1]) || strings.Trim(name, alphanumeric+"._-") != "" {
		f.Report(at, "the name %q is not allowed; use up to 63 letters, digits, dots, dashes and underscores, starting with a letter or digit", name)
	}
}
