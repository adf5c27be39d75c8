package compile

import (
	"slices"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// WebhookPackage is controller-runtime's webhook server.
const WebhookPackage = "sigs.k8s.io/controller-runtime/pkg/webhook"

// Sources are the files that the last build found to go into a binary. Preparing reads them instead of running
// `go list`.
type Sources struct {
	// Main is the package that this was found for.
	Main string `json:"main"`
	// Packages are folders. They are empty while an import cannot be resolved, since any new file might fix it.
	Packages []string `json:"packages,omitempty"`
	// Embedded holds the patterns of go:embed, made absolute.
	Embedded []string `json:"embedded,omitempty"`
	// Linked holds the symbolic links on the way to those and to the listed paths, and what they lead to.
	Linked []string `json:"linked,omitempty"`
	// SharedGoMod is set for one of Cluster API's providers, to the user's go.mod that gives its dependencies. Its
	// Packages are those that this replaces by folders.
	SharedGoMod string `json:"shared_go_mod,omitempty"`
	// NeedsUpstreamTag is set once a file of those packages has been seen to depend on UpstreamTag.
	NeedsUpstreamTag bool `json:"needs_upstream_tag,omitempty"`
	// HasWebhookServer is set if WebhookPackage goes into the binary.
	HasWebhookServer bool `json:"has_webhook_server,omitempty"`
}

// Tags returns the build tags that the sources call for.
func (s Sources) Tags() []string {
	if s.NeedsUpstreamTag {
		return []string{UpstreamTag}
	}
	return nil
}

// ReadSources returns what the last build of a provider recorded. It is empty before the first.
func ReadSources(dir workdir.Dir, p *plan.Provider) Sources {
	var known Sources
	if !files.ReadJSON(dir.SourcesFile(p.Name), &known) || known.Main != p.Build.Main {
		return Sources{}
	}
	return known
}

// ListedPaths returns the paths that the provider file says to watch.
func ListedPaths(build *plan.Build) []string {
	paths := slices.Clone(build.Deps)
	if build.Generate != nil {
		paths = append(paths, build.Generate.Paths...)
	}
	for _, file := range build.ImageFiles {
		paths = append(paths, file.From)
	}
	return paths
}

// Inputs returns, for people, the folders and files whose change builds a provider.
func Inputs(dir workdir.Dir, p *plan.Provider) []string {
	if p.Module != nil {
		return nil
	}
	known := ReadSources(dir, p)
	if len(known.Packages) == 0 {
		known.Packages = p.Build.Modules
	}
	paths := slices.Concat(known.Packages, known.Embedded, known.Linked, ListedPaths(p.Build))
	slices.Sort(paths)
	return slices.Compact(paths)
}
