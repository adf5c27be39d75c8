package scaffold

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/build/repo"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/cache"
	"github.com/tilt-prepare/tilt-prepare/provider"
)

// ErrNoManifests says that a folder has nothing that looks like a provider.
var ErrNoManifests = errors.New("it has neither config/default nor one clear Helm chart")

// otherKustomizations are where a provider with no config/default may have its kustomization, the likeliest first.
var otherKustomizations = []string{"config", "deploy", "manifests"}

// findLayout returns where a repo's providers have their manifests. Those are the first of: config/default at its
// root, the kustomizations of the providers one or two folders below that, its chart, and another kustomization.
func findLayout(dir string) ([]provider.Config, error) {
	below := providersBelow(dir)
	if exists(dir, "config/default") {
		// Beside a provider at the root, only the folders that Cluster API's layout names are sure to be providers.
		isOther := func(config provider.Config) bool {
			top, _, _ := strings.Cut(config.Context, "/")
			return top != "bootstrap" && top != "controlplane"
		}
		return append([]provider.Config{{}}, slices.DeleteFunc(below, isOther)...), nil
	}
	if len(below) > 0 {
		return below, nil
	}

	if chart := findChart(dir); chart != "" {
		return []provider.Config{{Helm: &provider.Helm{Chart: chart}}}, nil
	}
	if folder := otherKustomization(dir); folder != "" {
		return []provider.Config{{KustomizeFolder: folder}}, nil
	}

	problem := finding.Finding{
		Message: fmt.Sprintf("%s: %v", dir, ErrNoManifests),
		Cure:    "run this in a provider's repo, or write a tilt-provider.yaml with `name`, `image`, and `kustomize_folder` or `helm`",
	}
	if repo.ModuleRoot(dir) == "" {
		problem.Message = fmt.Sprintf("%s has no go.mod, so it is not a provider in Go, and %v", dir, ErrNoManifests)
		problem.Cure = "run this in the repo of a provider that is written in Go"
	}
	return nil, noManifestsError{&problem}
}

// noManifestsError is ErrNoManifests as a finding, so that `doctor` prints its fix apart.
type noManifestsError struct{ *finding.Finding }

func (e noManifestsError) Unwrap() error        { return e.Finding }
func (e noManifestsError) Is(target error) bool { return target == ErrNoManifests }

// providersBelow returns the providers that are one or two folders below a repo's root.
func providersBelow(dir string) (configs []provider.Config) {
	for _, pattern := range []string{"*/config", "*/*/config"} {
		found, _ := fs.Glob(os.DirFS(dir), pattern) // Only a malformed pattern fails.
		for _, folder := range found {
			context := path.Dir(folder)
			switch {
			case repo.IsAside(context):
			case exists(dir, folder, "default"):
				configs = append(configs, provider.Config{Context: context})
			case exists(dir, folder, "kustomization.yaml") && repo.IsMain(filepath.Join(dir, context), cache.NewRecorder(nil)):
				configs = append(configs, provider.Config{Context: context, KustomizeFolder: "config"})
			}
		}
	}
	return configs
}

func otherKustomization(dir string) string {
	for _, folder := range otherKustomizations {
		if exists(dir, folder, "kustomization.yaml") {
			return folder
		}
	}
	return ""
}

func exists(parts ...string) bool {
	_, err := os.Stat(filepath.Join(parts...))
	return err == nil
}

// findChart returns the only chart near the repo's root, or the one that is named after the repo.
func findChart(dir string) string {
	var charts []string
	for _, pattern := range []string{"*", "*/*", "*/*/*"} {
		found, _ := fs.Glob(os.DirFS(dir), path.Join(pattern, "Chart.yaml")) // Only a malformed pattern fails.
		for _, file := range found {
			if path.Base(path.Dir(file)) == filepath.Base(dir) {
				return path.Dir(file)
			}
			charts = append(charts, path.Dir(file))
		}
		if len(charts) == 1 {
			return charts[0]
		}
	}
	return ""
}
