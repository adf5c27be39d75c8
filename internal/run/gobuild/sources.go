package gobuild

import (
	"bytes"
	"context"
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tilt-prepare/tilt-prepare/internal/model/workdir"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

const lockRetry = 50 * time.Millisecond

// sources is what the last build found to go into a binary. A load reads it instead of running `go list`.
type sources struct {
	// Main is the package that this was found for.
	Main string `json:"main"`
	// Packages are folders. They are empty while an import cannot be resolved, since any new file might mend it.
	Packages []string `json:"packages,omitempty"`
	// Embedded holds the patterns of go:embed, made absolute.
	Embedded []string `json:"embedded,omitempty"`
}

// SourcesFile returns where a provider's sources are recorded. Tilt watches it, and so learns of a new import.
func SourcesFile(dir workdir.Dir, name string) string { return dir.State(name, "sources.json") }

// RecordSources asks the go command for the import graph. It runs after the binary is installed, so it delays no restart.
func (b Builder) RecordSources(ctx context.Context) error {
	const fields = "Dir,Standard,Module,EmbedPatterns"
	output, err := b.goCommand(slices.Concat([]string{"list", "-e", "-deps", "-json=" + fields}, Flags(b.Provider), []string{"."})...).Bytes(ctx)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	found, complete := sources{Main: b.Provider.Build.Main}, err == nil
	for decoder := json.NewDecoder(bytes.NewReader(output)); decoder.More(); {
		var listed struct {
			Dir           string
			Standard      bool
			Module        *struct{ Path string }
			EmbedPatterns []string
		}
		if err := decoder.Decode(&listed); err != nil {
			return err
		}
		complete = complete && listed.Dir != "" && (listed.Standard || listed.Module != nil)
		if slices.ContainsFunc(b.Provider.Build.Modules, func(module string) bool { return within(listed.Dir, module) }) {
			found.Packages = append(found.Packages, listed.Dir)
			for _, pattern := range listed.EmbedPatterns {
				found.Embedded = append(found.Embedded, filepath.Join(listed.Dir, strings.TrimPrefix(pattern, "all:")))
			}
		}
	}
	if !complete {
		found.Packages = nil
	}
	slices.Sort(found.Packages)
	slices.Sort(found.Embedded)
	return workdir.WriteJSON(SourcesFile(b.Dir, b.Provider.Name), found, workdir.Public)
}

func within(path, dir string) bool {
	return strings.HasPrefix(path+"/", dir+"/")
}

func readSources(dir workdir.Dir, p *plan.Provider) sources {
	var known sources
	if !workdir.ReadJSON(SourcesFile(dir, p.Name), &known) || known.Main != p.Build.Main {
		return sources{}
	}
	return known
}

// listedPaths are those that the provider file says to watch.
func listedPaths(build *plan.Build) []string {
	if build.Generate == nil {
		return build.Deps
	}
	return slices.Concat(build.Deps, build.Generate.Paths)
}

// Inputs returns, for people, the folders and files whose change builds a provider.
func Inputs(dir workdir.Dir, p *plan.Provider) []string {
	known := readSources(dir, p)
	if len(known.Packages) == 0 {
		known.Packages = p.Build.Modules
	}
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(known.Packages, known.Embedded, listedPaths(p.Build)))))
}

// Watches returns the folders that Tilt watches for a provider's build, and the patterns that narrow them to what
// goes into the binary. Tilt watches a folder with all below it, and a main package is often at a repo's root.
func Watches(dir workdir.Dir, p *plan.Provider) (watch, ignore []string) {
	build, known, extra := p.Build, readSources(dir, p), listedPaths(p.Build)
	watch = slices.Clone(build.Modules)
	for _, path := range extra {
		if !slices.ContainsFunc(watch, func(watched string) bool { return within(path, watched) }) {
			watch = append(watch, path)
		}
	}
	const tests, output = "/**/*_test.go", "/**/" + workdir.Name
	// Tilt's matcher cannot take these in a path. Then every save builds, and an unchanged binary still restarts nothing.
	if strings.ContainsAny(strings.Join(slices.Concat(watch, extra, known.Packages), ""), `\[]*?()+|^{}`) {
		return watch, []string{tests, output, "/**/.git"}
	}

	var wanted []string
	for _, module := range build.Modules {
		ignore = append(ignore, module+"/**")
		wanted = append(wanted, module+"/go.mod", module+"/go.sum", module+"/go.work", module+"/vendor/modules.txt")
		if len(known.Packages) == 0 {
			wanted = append(wanted, module+"/**/*.go")
		}
	}
	for _, folder := range known.Packages {
		wanted = append(wanted, folder+"/*.go", folder+"/*.[chs]")
	}
	for _, path := range slices.Concat(wanted, extra) {
		ignore = append(ignore, "!"+path)
	}
	ignore = append(ignore, tests, "/**/*.md")
	for _, pattern := range known.Embedded {
		ignore = append(ignore, "!"+pattern)
	}
	return watch, append(ignore, output)
}
