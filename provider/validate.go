package provider

import (
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
)

// Mistakes yields each key of the config that is wrong, with a finding that has no position.
func (c Config) Mistakes() iter.Seq2[string, *finding.Finding] {
	return func(yield func(string, *finding.Finding) bool) {
		var unknownType *finding.Finding
		if _, err := ParseType(c.Type); c.Type != "" && errors.As(err, &unknownType) && !yield("type", unknownType) {
			return
		}
		_, validVersion := userfile.CanonicalVersion(c.Version)
		for _, check := range []struct {
			key          string
			wrong        bool
			message, fix string
		}{
			{"version", c.Version != "" && !validVersion,
				fmt.Sprintf("version %q is not a semantic version", c.Version), "write it like v1.2.0"},
			{"image", strings.ContainsAny(c.Image, " \t\n\"'$;"),
				fmt.Sprintf("image %q is not an image's name", c.Image), "write it as the manifests do"},
			{"generate", c.Generate != nil && (len(c.Generate.Command) == 0 || len(c.Generate.Paths) == 0),
				"generate needs both a command and the paths that trigger it",
				"write it like {command: make generate, paths: [api]}"},
			{"helm", c.Helm != nil && c.Helm.Chart == "", "helm needs a chart", "set helm.chart to the chart's folder"},
			{"helm", c.Helm != nil && c.KustomizeFolder != "",
				"helm and kustomize_folder are both set", "keep the one that holds the manifests"},
			{"patches", slices.ContainsFunc(c.Patches, func(p Patch) bool { return (p.Path == "") == (p.Patch == "") }),
				"each patch needs either `patch` or `path`", "give the text in the one, or a file in the other"},
			{"image_files", slices.ContainsFunc(slices.Collect(maps.Values(c.ImageFiles)), isNoImagePath),
				"a path in the image must start with /, and hold no $, quote, backslash or line break",
				"write it like {data/tool.tgz: /tool.tgz}"},
		} {
			if check.wrong && !yield(check.key, &finding.Finding{Message: check.message, Cure: check.fix}) {
				return
			}
		}
	}
}

// isNoImagePath reports whether a path is one that a Dockerfile would not take as it is.
func isNoImagePath(path string) bool {
	return !strings.HasPrefix(path, "/") || strings.ContainsAny(path, "$\"'\\\n")
}
