package cache

import (
	"slices"
	"strings"
)

// FirstChange describes the first input whose fingerprint is no longer the recorded one. It returns "" if there is none.
func FirstChange(record []Input, lookup Lookup) string {
	folders := realFolders{}
	for _, input := range record {
		answer := input.now(lookup, folders)
		name := input.Name
		if input.Kind == variable {
			name = "the variable " + name
		}
		switch {
		case answer == input.Answer:
		case input.Answer == absent:
			return name + " appeared"
		case answer == absent:
			return name + " is gone"
		default:
			return name + " changed"
		}
	}
	return ""
}

// Paths returns what Tilt must watch to notice a change. A path that was only found to exist is left out: the
// files read in a folder stand for it, and watching main.go would reload the Tiltfile on each save.
func Paths(record []Input) []string {
	read := map[string]bool{}
	for _, input := range record {
		read[input.Name] = read[input.Name] || input.Kind == content
	}
	var paths []string
	for _, input := range record {
		switch {
		case input.Kind == content, input.Kind == listing, input.Kind == presence && input.Answer == absent:
			paths = append(paths, input.Name)
		case input.Kind == presence:
			// An edit through a link is reported at its target, and a changed link at its own name.
			_, real, _ := strings.Cut(input.Answer, " ")
			wasRead := read[real] || read[input.Name]
			if real != input.Name && wasRead {
				paths = append(paths, input.Name, real)
			}
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}
