package repo

import (
	"go/build"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"

	"github.com/tilt-prepare/tilt-prepare/internal/build/compile"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/cache"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
)

// CommandsFolder is where a provider's main packages usually are, if not in its own folder.
const CommandsFolder = "cmd"

// IsAside reports whether a path in a repo leads through a folder that by custom holds none of its providers.
func IsAside(inside string) bool {
	aside := []string{"test", "tests", "testdata", "e2e", "hack", "tools", "vendor", "third_party", "example", "examples", "docs"}
	return slices.ContainsFunc(strings.Split(inside, "/"), func(name string) bool {
		isHidden := name != "." && strings.HasPrefix(name, ".")
		return slices.Contains(aside, name) || isHidden
	})
}

// FindMain returns the folder of a provider's main package, or "" if that is not clear, and the other folders that it
// might be. dir is the provider's folder.
//
// The record holds which files exist, and not what the Go files say, since each save would then render again.
func FindMain(dir string, record *cache.Recorder) (main string, others []string) {
	root, goMod := nearest(dir, "go.mod", record)
	code := localModule{root: root, path: modfile.ModulePath(goMod)}

	// A build of "." alone proves little, since it is the usual default of an argument that the Makefile sets.
	built := builtByDockerfile(dir, root, record)
	candidates := built
	if len(built) == 0 || slices.Equal(built, []string{dir}) {
		candidates = usualMains(dir, record)
		if !slices.ContainsFunc(candidates, startsManager) {
			elsewhere := slices.DeleteFunc(allMains(dir, record), func(folder string) bool { return slices.Contains(candidates, folder) })
			if managers := keep(elsewhere, code.reachesManager); len(managers) > 0 {
				candidates = append(candidates, managers...)
			} else if len(candidates) == 0 {
				return "", elsewhere
			}
		}
	}

	isBuilt := func(folder string) bool { return slices.Contains(built, folder) }
	for _, test := range []func(string) bool{startsManager, code.reachesManager, isBuilt} {
		if len(candidates) == 1 {
			break
		}
		if passed := keep(candidates, test); len(passed) > 0 {
			candidates = passed
		}
	}

	if len(candidates) == 1 {
		return candidates[0], nil
	}

	// Of several, a provider file means the one in the most usual place.
	for _, usual := range []string{dir, filepath.Join(dir, CommandsFolder), filepath.Join(dir, CommandsFolder, "manager")} {
		if slices.Contains(candidates, usual) {
			return usual, keep(candidates, func(folder string) bool { return folder != usual })
		}
	}
	return "", candidates
}

func keep(folders []string, test func(string) bool) []string {
	return slices.DeleteFunc(slices.Clone(folders), func(folder string) bool { return !test(folder) })
}

// IsMain reports whether a folder holds a main package. A main.go counts even if it does not parse at the moment, or
// needs a build tag.
func IsMain(folder string, record *cache.Recorder) bool {
	hasMainFile := record.Exists(filepath.Join(folder, "main.go"))
	found, _ := build.ImportDir(folder, 0) // The compiler reports what is wrong with it.
	if found.Name != "main" || len(found.GoFiles) == 0 {
		mayBeMain := found.Name == "" || found.Name == "main"
		return hasMainFile && mayBeMain
	}
	return hasMainFile || record.Exists(filepath.Join(folder, found.GoFiles[0]))
}

// usualMains returns the main packages in a provider's folder, in its cmd, and in the folders of that.
func usualMains(dir string, record *cache.Recorder) []string {
	commands := filepath.Join(dir, CommandsFolder)
	folders := []string{dir, commands}
	for _, entry := range record.List(commands) {
		if entry.IsDir() {
			folders = append(folders, filepath.Join(commands, entry.Name()))
		}
	}
	return keep(folders, func(folder string) bool { return IsMain(folder, record) })
}

// allMains returns the main packages anywhere below a provider's folder. Only those are recorded, not the search.
func allMains(dir string, record *cache.Recorder) []string {
	var folders []string
	compile.WalkRepo(dir, func(file string) {
		if inside, _ := filepath.Rel(dir, file); strings.HasSuffix(file, ".go") && !IsAside(inside) {
			folders = append(folders, filepath.Dir(file))
		}
	})
	slices.Sort(folders)
	return keep(slices.Compact(folders), func(folder string) bool {
		return IsMain(folder, cache.NewRecorder(nil)) && IsMain(folder, record)
	})
}

// builtByDockerfile returns the main packages within dir that a Dockerfile compiles: the one in dir, or else the one at
// the module's root.
func builtByDockerfile(dir, root string, record *cache.Recorder) (mains []string) {
	for _, home := range slices.Compact([]string{dir, root}) {
		for _, name := range Names {
			if home == "" || len(mains) > 0 {
				break
			}
			text, _ := record.ReadFile(filepath.Join(home, name), userfile.MaxSettings) // It is only a hint, and may be missing.
			stages, _ := ParseDockerfile(text)                                          // It is only a hint, so one that is missing or broken says nothing.
			for _, call := range GoBuilds(stages) {
				if folder := sourceOf(call, home); files.IsWithin(folder, dir) && IsMain(folder, record) {
					mains = append(mains, folder)
				}
			}
		}
	}
	slices.Sort(mains)
	return slices.Compact(mains)
}

// sourceOf returns the folder below home that a Dockerfile's build compiles, or "". Where the image has the repo is not
// known, so it is the longest end of the package's path that is a main package here.
func sourceOf(call GoBuild, home string) string {
	parts := strings.Split(path.Join(call.Dir, call.Package), "/")
	for i := 1; i < len(parts); i++ {
		if folder := filepath.Join(home, path.Join(parts[i:]...)); IsMain(folder, cache.NewRecorder(nil)) {
			return folder
		}
	}
	if call.Package == "." {
		return home
	}
	return ""
}

// startsManager reports whether a package makes a manager of controller-runtime.
func startsManager(folder string) bool {
	found, _ := build.ImportDir(folder, 0) // The compiler reports what is wrong with it.
	if !slices.ContainsFunc(found.Imports, func(imported string) bool { return strings.Contains(imported, "/controller-runtime") }) {
		return false
	}

	call := regexp.MustCompile(`(?m)^[^/\n]*(\.NewManager|[mM]anager\.New)\(`)
	return slices.ContainsFunc(found.GoFiles, func(name string) bool {
		source := files.ReadOrEmpty(filepath.Join(folder, name))
		return call.Match(source)
	})
}

// localModule is a Go module on this machine. Both fields are empty if there is none.
type localModule struct{ root, path string }

// reachesManager reports whether a package starts a manager, or one of the module's that it imports does.
func (m localModule) reachesManager(folder string) bool {
	for queue, i := []string{folder}, 0; i < len(queue); i++ {
		if startsManager(queue[i]) {
			return true
		}

		found, _ := build.ImportDir(queue[i], 0) // The compiler reports what is wrong with it.
		for _, imported := range found.Imports {
			inside, isOwn := strings.CutPrefix(imported, m.path+"/")
			if next := filepath.Join(m.root, inside); isOwn && !slices.Contains(queue, next) {
				queue = append(queue, next)
			}
		}
	}
	return false
}
