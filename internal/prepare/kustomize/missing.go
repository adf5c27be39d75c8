package kustomize

import (
	"bytes"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/build/repo"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
)

const generateFix = "if it is generated, run the repo's generator (often `make generate` or `make manifests`)"

// positionOf returns the place of an entry in the kustomization at path, whose text is data.
func positionOf(path string, data []byte, entry string) finding.Position {
	at := finding.Position{File: path}
	for i, line := range bytes.Split(data, []byte("\n")) {
		if code, _, _ := strings.Cut(string(line), "#"); strings.Contains(code, entry) {
			at.Line = i + 1
			break
		}
	}
	return at
}

// noteMissing notes that an entry of the kustomization at path, whose text is data, does not exist.
func (f *fileSystem) noteMissing(path string, data []byte, entry string) {
	at, missing := positionOf(path, data, entry), entryPath(path, entry)
	f.mistakes = append(f.mistakes, finding.New(at, missing+" does not exist", f.fixForMissing(missing)))
}

// fixForMissing names the make target that writes a file, by the Makefiles from its folder up to its repo's root.
func (f *fileSystem) fixForMissing(missing string) string {
	for dir := filepath.Dir(missing); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		record, path := f.recorder(dir), filepath.Join(dir, "Makefile")
		if record.Probe(path) {
			text, _ := record.ReadFile(path, userfile.MaxSettings) // One that cannot be read names no target.
			inside, _ := filepath.Rel(dir, missing)
			if target := repo.MakeTargetFor(text, inside); target != "" {
				return fmt.Sprintf("run `make %s` in %s, which writes it", shellquote.Join(target), dir)
			}
		}
		if record.Probe(filepath.Join(dir, ".git")) {
			break
		}
	}
	return generateFix
}
