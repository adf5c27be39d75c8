package provider

import (
	"fmt"
	"iter"
	"strings"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/version"
)

// Problems yields each key of the config that is wrong, with the cause and the cure.
func (c Config) Problems() iter.Seq2[string, string] {
	return func(yield func(key, problem string) bool) {
		_, typeErr := ParseType(c.Type)
		_, validVersion := version.Canonical(c.Version)
		checks := []struct {
			key     string
			wrong   bool
			problem string
		}{
			{"type", c.Type != "" && typeErr != nil, fmt.Sprint(typeErr)},
			{"version", c.Version != "" && !validVersion, fmt.Sprintf("version %q is not a semantic version; write it like v1.2.0", c.Version)},
			{"image", strings.ContainsAny(c.Image, " \t\n\"'$;"), fmt.Sprintf("image %q is not an image's name; write it as the manifests do", c.Image)},
			{"generate", c.Generate != nil && (len(c.Generate.Command) == 0 || len(c.Generate.Paths) == 0),
				"generate needs both a command and the paths that trigger it, such as {command: make generate, paths: [api]}"},
			{"helm", c.Helm != nil && c.Helm.Chart == "", "helm needs a chart; set helm.chart to the chart's folder"},
			{"helm", c.Helm != nil && c.KustomizeFolder != "", "helm and kustomize_folder are both set; keep the one that holds the manifests"},
		}
		for _, check := range checks {
			if check.wrong && !yield(check.key, check.problem) {
				return
			}
		}
	}
}
