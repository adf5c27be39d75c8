package tilt

import (
	"slices"
	"strings"

	"github.com/tilt-prepare/tilt-prepare/internal/build/compile"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// BuildWatches returns the folders that Tilt watches for a provider's build, and the patterns that narrow them to what
// goes into the binary. Tilt watches a folder with all below it, and a main package is often at a repo's root.
// See https://github.com/tilt-dev/tilt/blob/v0.36.3/internal/watch/watcher_naive.go#L92
func BuildWatches(build *plan.Build, known compile.Sources, more ...string) (watch, ignore []string) {
	extra := slices.Concat(compile.ListedPaths(build), known.Linked, more)
	if build.Workspace != "" {
		extra = append(extra, build.Workspace)
	}
	watch = slices.Clone(build.Modules)
	for _, path := range extra {
		if !slices.ContainsFunc(watch, func(watched string) bool { return files.IsWithin(path, watched) }) {
			watch = append(watch, path)
		}
	}

	const tests, output = "/**/*_test.go", "/**/" + workdir.Name
	// Tilt's matcher cannot take these in a path. Then every save builds, and an unchanged binary still restarts nothing.
	// See https://github.com/tilt-dev/tilt/blob/v0.36.3/vendor/github.com/tilt-dev/dockerignore/pattern_matcher.go#L142
	if strings.ContainsAny(strings.Join(slices.Concat(watch, extra, known.Packages), ""), `\[]*?()+|^{}`) {
		return watch, []string{tests, output, "/**/.git"}
	}

	// All of each module is ignored, and then what is wanted is let in again.
	var wanted []string
	for _, module := range build.Modules {
		ignore = append(ignore, module+"/**")
		for _, name := range compile.ModuleFiles {
			wanted = append(wanted, module+"/"+name)
		}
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

	// The last pattern that matches wins, so a Markdown file counts only if it is embedded or goes into the image.
	ignore = append(ignore, tests, "/**/*.md")
	for _, pattern := range known.Embedded {
		ignore = append(ignore, "!"+pattern)
	}
	for _, file := range build.ImageFiles {
		ignore = append(ignore, "!"+file.From)
	}
	return watch, append(ignore, output)
}
