package repo

import (
	"go/version"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"

	"github.com/tilt-prepare/tilt-prepare/internal/build/compile"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/cache"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
)

// nearest returns the folder of the closest file of that name from dir upwards, or "", and its content.
func nearest(dir, name string, record *cache.Recorder) (string, []byte) {
	for {
		if path := filepath.Join(dir, name); record.Probe(path) {
			data, _ := record.ReadFile(path, userfile.MaxSettings) // The go command reports one that cannot be read.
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
	file, err := compile.ParseGoMod("go.mod", data)
	if err != nil {
		return &modfile.File{}
	}
	return file
}

// Modules are the folders on this machine whose code can go into a binary.
type Modules struct {
	// Folders are those of the main module, of its local replacements and of its workspace's modules.
	Folders []string
	// Paths are the same modules as Go code imports them.
	Paths []string
	// Workspace is the path of the go.work that applies, or "".
	Workspace string
	// GoVersion is that of the go directive, such as "1.26".
	GoVersion string
}

// ModulesOf returns the Modules of the package in dir.
func ModulesOf(dir string, record *cache.Recorder) Modules {
	root, data := nearest(dir, "go.mod", record)
	if root == "" {
		record.Exists(filepath.Join(dir, "go.mod"))
		return Modules{Folders: []string{dir}}
	}
	file := parse(data)
	found := Modules{Workspace: findWorkspace(root, record)}
	found.add(root, modfile.ModulePath(data))
	found.addReplacements(root, file.Replace)
	if found.Workspace != "" {
		data, _ := record.ReadFile(found.Workspace, userfile.MaxSettings) // The go command reports a bad one.
		if work, err := compile.ParseGoWork("go.work", data); err == nil {
			workRoot := filepath.Dir(found.Workspace)
			found.addReplacements(workRoot, work.Replace)
			for _, use := range work.Use {
				folder := userfile.RealPath(userfile.ResolvePath(workRoot, use.Path))
				data, _ := record.ReadFile(filepath.Join(folder, "go.mod"), userfile.MaxSettings) // It is only a hint, and may be missing.
				found.add(folder, modfile.ModulePath(data))
			}
		}
	}
	if file.Go != nil {
		found.GoVersion = strings.TrimPrefix(version.Lang("go"+file.Go.Version), "go")
	}
	slices.Sort(found.Folders)
	slices.Sort(found.Paths)
	found.Folders, found.Paths = slices.Compact(found.Folders), slices.Compact(found.Paths)
	return found
}

// findWorkspace returns the go.work of a module, or "". Tilt is to watch each place where one would count, but neither
// the root of the file system nor a folder above the home folder.
func findWorkspace(root string, record *cache.Recorder) string {
	if chosen, _ := record.Variable("GOWORK"); chosen == "off" {
		return ""
	} else if filepath.IsAbs(chosen) {
		return chosen
	}
	home, _ := os.UserHomeDir() // Without one, it is "".
	exists := record.Exists
	for dir := root; ; dir = filepath.Dir(dir) {
		isTop := dir == filepath.Dir(dir)
		if isTop || dir == filepath.Dir(home) {
			exists = record.Probe
		}
		if path := filepath.Join(dir, "go.work"); exists(path) {
			return path
		}
		if isTop {
			return ""
		}
	}
}

func (m *Modules) add(folder, path string) {
	m.Folders = append(m.Folders, folder)
	if path != "" {
		m.Paths = append(m.Paths, path)
	}
}

// addReplacements adds those that are folders, whose paths start at root.
func (m *Modules) addReplacements(root string, replacements []*modfile.Replace) {
	for _, replacement := range replacements {
		if replacement.New.Version == "" {
			m.add(userfile.RealPath(userfile.ResolvePath(root, replacement.New.Path)), replacement.Old.Path)
		}
	}
}

// ModuleRoot returns the folder of the module that holds dir, or "" if there is none.
func ModuleRoot(dir string) string {
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	return ""
}
