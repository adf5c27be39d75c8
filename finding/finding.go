// Package finding holds the one type in which mistakes and warnings are reported.
package finding

import "fmt"

// Position is a place in a user's file. Line is 0 if only the file is known, and File is "" if there is no file.
type Position struct {
	File string `json:"file,omitempty"`
	Line int    `json:"line,omitempty"`
}

// String returns FILE:LINE, or as much of it as is known.
func (p Position) String() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d", p.File, p.Line)
}

// Finding is something wrong or doubtful in a user's files or on their machine. A mistake is returned as an error
// of this type, so errors.As finds it.
type Finding struct {
	Position Position `json:"position,omitzero"`
	// Message says what is wrong. It never quotes a value that may be a secret.
	Message string `json:"message"`
	// Cure says what to do about it.
	Cure string `json:"cure,omitempty"`
}

// New returns a finding.
func New(at Position, message, fix string) *Finding {
	return &Finding{Position: at, Message: message, Cure: fix}
}

// Error returns "FILE:LINE: MESSAGE; CURE", without the parts that are empty.
func (f *Finding) Error() string {
	text := f.Message
	if f.Position.File != "" {
		text = f.Position.String() + ": " + text
	}
	if f.Cure != "" {
		text += "; " + f.Cure
	}
	return text
}

// All returns every finding in an error, in order, where errors.As gives only the first.
func All(err error) []*Finding {
	switch err := err.(type) {
	case *Finding:
		return []*Finding{err}
	case interface{ Unwrap() error }:
		return All(err.Unwrap())
	case interface{ Unwrap() []error }:
		var all []*Finding
		for _, joined := range err.Unwrap() {
			all = append(all, All(joined)...)
		}
		return all
	}
	return nil
}

// Texts returns each finding as one text.
func Texts(findings []*Finding) []string {
	var texts []string
	for _, f := range findings {
		texts = append(texts, f.Error())
	}
	return texts
}
