package deploy

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/build/compile"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/command"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// found is a CRD or a role that was left out, and where it was found.
type found struct {
	object *manifest.Object
	// place names that for people. inputs are the files that it came from.
	place  string
	inputs []string
}

// meets reports whether the CRD serves what a need asks for.
func (f found) meets(need NeededCRD) bool {
	type version struct {
		Name   string
		Served bool
	}
	var versions []version
	_ = f.object.Get(&versions, "spec", "versions") // Malformed ones meet no need.
	hasKind := need.Kind == "" || f.object.Text("spec", "names", "kind") == need.Kind
	hasVersion := need.Version == "" || slices.Contains(versions, version{need.Version, true})
	return hasKind && hasVersion
}

// find returns the CRDs of a need's group, one of each name: from files in the modules whose packages define the group,
// then from files in the repo, and only if those do not meet the need, from the packages' Go types.
func find(ctx context.Context, provider *plan.Provider, need NeededCRD, log io.Writer) ([]found, error) {
	if need == (NeededCRD{}) {
		return best(leftOut(provider), need), nil
	}
	packages, err := packagesOf(ctx, provider, need.Group)
	if err != nil {
		return nil, err
	}

	var all []found
	var searched []string
	search := func(folder, place string) {
		if folder != "" && !slices.ContainsFunc(searched, func(done string) bool { return files.IsWithin(folder, done) }) {
			all, searched = append(all, inFiles(folder, place, func(text []byte) []*manifest.Object { return crdsIn(text, need.Group) })...), append(searched, folder)
		}
	}
	for _, each := range packages {
		if each.Module.Version != "" {
			search(each.Module.Dir, "the Go module "+each.Module.Path)
		}
	}
	for _, folder := range ownFolders(provider) {
		search(folder, "")
	}

	isMet := func() bool { return slices.ContainsFunc(all, func(f found) bool { return f.meets(need) }) }
	if !isMet() && len(packages) > 0 {
		var generated []found
		generated, err = generate(ctx, provider, packages, log)
		all = append(all, generated...)
	}
	if !isMet() {
		return nil, cmp.Or(err, errors.New("neither the repo nor a Go package that the controller imports has it"))
	}
	return best(all, need), nil
}

// best returns one CRD of each name: the first that has the version which is asked for, or else the first.
func best(all []found, need NeededCRD) (chosen []found) {
	hasVersion := func(f found) bool { return f.meets(NeededCRD{Version: need.Version}) }
	for _, each := range all {
		i := slices.IndexFunc(chosen, func(other found) bool { return other.object.GetName() == each.object.GetName() })
		if i < 0 {
			chosen = append(chosen, each)
		} else if !hasVersion(chosen[i]) && hasVersion(each) {
			chosen[i] = each
		}
	}
	return chosen
}

// ownFolders returns the folders of a provider's repo, the outermost first.
func ownFolders(provider *plan.Provider) []string {
	return slices.Sorted(slices.Values(append([]string{provider.Context}, provider.Build.Modules...)))
}

// goPackage is a package as `go list` describes it. The main module has no version.
type goPackage struct {
	ImportPath, Dir  string
	GoFiles, Imports []string
	Module           struct{ Path, Version, Dir string }
}

func (p goPackage) paths() (paths []string) {
	for _, name := range p.GoFiles {
		paths = append(paths, filepath.Join(p.Dir, name))
	}
	return paths
}

// packagesOf returns those of the controller's packages that define an API group: they name it, and have types of objects.
func packagesOf(ctx context.Context, provider *plan.Provider, group string) (packages []goPackage, _ error) {
	args := slices.Concat([]string{"go", "list", "-e", "-deps", "-json=ImportPath,Dir,GoFiles,Imports,Module"}, tagFlags(provider))
	output, err := command.Command{Args: args, Dir: provider.Build.Main}.Bytes(ctx)
	if err != nil {
		return nil, err
	}

	namesGroup := regexp.MustCompile(fmt.Sprintf(`(?m)\+groupName[=:"]+%s"?\s*$|"%[1]s"`, regexp.QuoteMeta(group)))
	for decoder := json.NewDecoder(bytes.NewReader(output)); decoder.More(); {
		var listed goPackage
		if err := decoder.Decode(&listed); err != nil {
			return nil, err
		}

		// Kubernetes' own kinds have no CRDs, even where this version of it lacks one.
		if !slices.Contains(listed.Imports, "k8s.io/apimachinery/pkg/apis/meta/v1") || strings.HasPrefix(listed.ImportPath, "k8s.io/api/") {
			continue
		}
		var isNamed, hasObjects bool
		for _, path := range listed.paths() {
			source, _ := os.ReadFile(path) // The go command has just read it.
			if !isNamed {
				isNamed = bytes.Contains(source, []byte(group)) && namesGroup.Match(source)
			}
			hasObjects = hasObjects || bytes.Contains(source, []byte(") DeepCopyObject()"))
		}
		if isNamed && hasObjects {
			packages = append(packages, listed)
		}
	}
	return packages, nil
}

// tagFlags returns the flag that selects the files which the provider is built from.
func tagFlags(provider *plan.Provider) []string {
	return []string{"-tags=" + strings.Join(append([]string{compile.UpstreamTag}, provider.Build.Tags...), ",")}
}

// inFiles returns the objects that are picked from the YAML files below a folder. Those that are not for tests come
// first, and then the nearest. With no place, each is named by its file's folder.
func inFiles(folder, place string, pick func(text []byte) []*manifest.Object) (all []found) {
	var paths []string
	_ = filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil: // What cannot be read has no CRD to give.
		case entry.IsDir() && path != folder && isForeignFolder(entry.Name()):
			return filepath.SkipDir
		case filepath.Ext(path) == ".yaml" || filepath.Ext(path) == ".yml":
			paths = append(paths, path)
		}
		return nil
	})
	distance := func(path string) int {
		below := strings.TrimPrefix(path, folder)
		return strings.Count(below, "/") + 100*strings.Count(below, "/test")
	}
	slices.SortStableFunc(paths, func(a, b string) int { return distance(a) - distance(b) })

	for _, path := range paths {
		text, _ := userfile.ReadText(path, userfile.MaxManifest)
		for _, o := range pick(text) {
			all = append(all, found{o, cmp.Or(place, filepath.Dir(path)), []string{path}})
		}
	}
	return all
}

// crdsIn returns the CRDs of a group, or of any for "", in a YAML stream. It passes over what is no whole CRD, such as a
// patch, a chart's template, or one in a format that Kubernetes has dropped.
func crdsIn(stream []byte, group string) (all []*manifest.Object) {
	for _, document := range manifest.Split(stream) {
		if !bytes.Contains(document, []byte("CustomResourceDefinition")) || !bytes.Contains(document, []byte(group)) {
			continue
		}
		objects, _ := manifest.Parse("", document) // What does not parse has no CRD to give.
		for _, o := range objects {
			isWhole := o.Ref() == manifest.CRDRef(o.GetName()) && o.Text("spec", "names", "kind") != "" && o.Text("spec", "scope") != ""
			isInGroup := group == "" || o.Text("spec", "group") == group
			if isWhole && isInGroup {
				all = append(all, o)
			}
		}
	}
	return all
}

// isForeignFolder reports whether a folder's name says that it holds none of the repo's own files.
func isForeignFolder(name string) bool { return strings.HasPrefix(name, ".") || name == "node_modules" }
