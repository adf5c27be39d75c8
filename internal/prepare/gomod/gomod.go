// Package gomod answers questions about a provider's Go module without running the go command.
package gomod

import (
	"go/version"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"

	"github.com/tilt-prepare/tilt-prepare/internal/prepare/inputs"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
)

// nearest returns the folder of the closest file of that name from dir upwards, or "", and its content.
func nearest(dir, name string, record *inputs.Recorder) (string, []byte) {
	for {
		if path := filepath.Join(dir, name); record.Probe(path) {
			data, _ := record.ReadFile(path) // The go command reports one that cannot be read.
			return dir, data
		}
		if dir == filepath.Dir(dir) {
			return "", nil
		}
		dir = filepath.Dir(dir)
	}
}

// parse reads a go.mod. A malformed one is empty here, since the go command reports it when it builds.
func parse(data []byte) *modfile.File {
	file, err := modfile.Parse("go.mod", data, nil)
	if err != nil {
		return &modfile.File{}
	}
	return file
}

// Modules returns the folders of the module that holds dir, of its local replacements and of its workspace's modules.
// goVersion is that of its go directive, such as "1.26".
func Modules(dir string, record *inputs.Recorder) (folders []string, goVersion string) {
	root, data := nearest(dir, "go.mod", record)
	if root == "" {
		record.Exists(filepath.Join(dir, "go.mod"))
		return []string{dir}, ""
	}
	file := parse(data)
	folders = append(localReplacements(root, file.Replace), root)
	if workRoot, data := nearest(root, "go.work", record); workRoot != "" {
		if work, err := modfile.ParseWork("go.work", data, nil); err == nil {
			folders = append(folders, localReplacements(workRoot, work.Replace)...)
			for _, use := range work.Use {
				folders = append(folders, userfile.RealPath(userfile.ResolvePath(workRoot, use.Path)))
			}
		}
	} else {
		record.Exists(filepath.Join(root, "go.work"))
	}
	if file.Go != nil {
		goVersion = strings.TrimPrefix(version.Lang("go"+file.Go.Version), "go")
	}
	slices.Sort(folders)
	return slices.Compact(folders), goVersion
}

func localReplacements(root string, replacements []*modfile.Replace) []string {
	var folders []string
	for _, replacement := range replacements {
		if replacement.New.Version == "" {
			folders = append(folders, userfile.RealPath(userfile.ResolvePath(root, replacement.New.Path)))
		}
	}
	return folders
}

// FindMain returns the folder of the main package in the usual places under dir, or "" if there is no single one.
func FindMain(dir string, record *inputs.Recorder) string {
	for _, folder := range []string{".", "cmd", "cmd/manager"} {
		if record.Exists(filepath.Join(dir, folder, "main.go")) {
			return filepath.Join(dir, folder)
		}
	}
	var found []string
	for _, entry := range record.List(filepath.Join(dir, "cmd")) {
		folder := filepath.Join(dir, "cmd", entry.Name())
		if entry.IsDir() && record.Exists(filepath.Join(folder, "main.go")) {
			found = append(found, folder)
		}
	}
	if len(found) == 1 {
		return found[0]
	}
	return ""
}
