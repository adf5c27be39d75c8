package userfile

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
)

// Candidates lists the names that Find tries, in order.
func Candidates(dir, base string) []string {
	stem := filepath.Join(dir, base)
	return []string{stem + ".yaml", stem + ".yml", stem + ".json"}
}

// Find returns the first of base.yaml, base.yml and base.json in dir, or "", and warns of files that it passes over.
func Find(dir, base string) (path string, warnings []*finding.Finding) {
	for _, candidate := range Candidates(dir, base) {
		if _, err := os.Stat(candidate); err != nil {
			continue
		}
		if path == "" {
			path = candidate
			continue
		}
		message := fmt.Sprintf("%s is ignored because %s is there too", filepath.Base(candidate), filepath.Base(path))
		warnings = append(warnings, finding.New(finding.Position{File: candidate}, message, "delete one of them"))
	}
	if path == "" {
		warnings = misnamedFiles(dir, base)
	}
	return path, warnings
}

// misnamedFiles warns of files that were probably meant, such as tilt_settings.yaml or Tilt-Settings.YAML.txt.
func misnamedFiles(dir, base string) (warnings []*finding.Finding) {
	for _, entry := range files.ListOrEmpty(dir) {
		name := strings.TrimSuffix(strings.ReplaceAll(strings.ToLower(entry.Name()), "_", "-"), ".txt")
		if name != entry.Name() && slices.Contains(Candidates("", base), name) {
			at := finding.Position{File: filepath.Join(dir, entry.Name())}
			warnings = append(warnings, finding.New(at, entry.Name()+" is not read", "rename it to "+name))
		}
	}
	return warnings
}
