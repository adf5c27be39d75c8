package scaffold

import (
	"cmp"
	"context"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/build/repo"
	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/cache"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/catalog"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
	"github.com/tilt-prepare/tilt-prepare/internal/template/discover"
	"github.com/tilt-prepare/tilt-prepare/provider"
)

// Guess returns what `init` would enable in a repo that has no settings. It is nil in a cluster-api checkout, whose
// defaults are right as they are.
func Guess(ctx context.Context, dir string) (*loop.Guess, error) {
	if catalog.IsCheckout(dir, cache.NewRecorder(nil)) {
		return nil, nil
	}
	found, err := findProviders(ctx, dir)
	if err != nil {
		return nil, err
	}

	guess := guessSettings(ctx, dir, found.entries)
	if found.areGuessed {
		guess.Providers = map[string]provider.Config{}
		for _, entry := range found.entries {
			entry.Config.Context = cmp.Or(entry.Config.Context, ".")
			guess.Providers[entry.Name] = entry.Config
		}
	}
	return guess, nil
}

// repoProviders are the providers of a repo.
type repoProviders struct {
	entries []provider.Entry
	// areGuessed is set if no provider file defines them.
	areGuessed bool
	// unread says why the manifests of some guessed ones could not be read.
	unread error
}

// findProviders returns the entries of the repo's provider file or, if it has none, guessed ones.
func findProviders(ctx context.Context, dir string) (found repoProviders, err error) {
	path, _ := userfile.Find(dir, provider.FileBase)
	if path == "" {
		found.areGuessed = true
		found.entries, found.unread, err = guessEntries(ctx, dir)
		return found, err
	}

	file, err := provider.Load(path)
	if err != nil {
		return found, err
	}
	if len(file.Entries) == 0 {
		return found, finding.New(finding.Position{File: path}, "the file defines no provider", "fill it in, or delete it")
	}
	return repoProviders{entries: file.Entries}, nil
}

// guessSettings enables a repo's providers, and those of Cluster API's that its templates use.
func guessSettings(ctx context.Context, dir string, entries []provider.Entry) *loop.Guess {
	// Beside a provider that is built, an entry with no image is an extra, such as a dependency of some tests.
	built := slices.DeleteFunc(slices.Clone(entries), func(entry provider.Entry) bool { return entry.Config.Image == "" })
	if len(built) > 0 {
		entries = built
	}

	guess := &loop.Guess{NoCore: true}
	for i, entry := range entries {
		isEdition := func(earlier provider.Entry) bool { return shareWorkload(ctx, dir, earlier, entry) }
		if !slices.ContainsFunc(entries[:i], isEdition) {
			guess.Enable = append(guess.Enable, entry.Name)
		}
		guess.NoCore = guess.NoCore && !repo.UsesClusterAPI(definitionOf(dir, entry).Context, cache.NewRecorder(nil))
	}

	for _, name := range neededByTemplates(dir, entries) {
		if !guess.NoCore && !slices.Contains(guess.Enable, name) {
			guess.Enable = append(guess.Enable, name)
		}
	}
	return guess
}

// shareWorkload reports whether two entries are editions of one provider, which cannot run side by side.
func shareWorkload(ctx context.Context, dir string, a, b provider.Entry) bool {
	if a.Config.Image != b.Config.Image {
		return false
	}
	first, _ := inspect(ctx, definitionOf(dir, a)) // Preparing reports an entry that fails.
	second, _ := inspect(ctx, definitionOf(dir, b))
	return first.workload.Name != "" && first.workload == second.workload
}

// neededByTemplates returns Cluster API's providers whose kinds are in a repo's templates, kustomize's bases included.
// The docker provider counts only for its in-memory kinds, since the others need an engine.
func neededByTemplates(dir string, entries []provider.Entry) []string {
	kinds := regexp.MustCompile(`(?m)^[\s-]*kind: *["']?(KubeadmConfig|KubeadmControlPlane|DevCluster|DevMachine)`)
	providers := map[string][]string{
		"KubeadmConfig": {"kubeadm-bootstrap"}, "KubeadmControlPlane": {"kubeadm-bootstrap", "kubeadm-control-plane"},
		"DevCluster": {"docker"}, "DevMachine": {"docker"},
	}
	folders := []string{filepath.Join(dir, "templates")}
	for _, entry := range entries {
		folders = append(folders, discover.Folders(definitionOf(dir, entry).Context)...)
	}
	slices.Sort(folders)

	var needed []string
	for _, folder := range slices.Compact(folders) {
		_ = filepath.WalkDir(folder, func(path string, _ fs.DirEntry, err error) error {
			if err == nil && strings.HasSuffix(path, ".yaml") {
				data, _ := userfile.ReadText(path, userfile.MaxTemplate) // Preparing reports a template that cannot be read.
				for _, match := range kinds.FindAllSubmatch(data, -1) {
					needed = append(needed, providers[string(match[1])]...)
				}
			}
			return nil
		})
	}
	slices.Sort(needed)
	return slices.Compact(needed)
}

// GuessUnlessSet returns what to run if the settings do not say, and otherwise nil.
func GuessUnlessSet(ctx context.Context, project *prepare.Project, isEmbedded bool) (*loop.Guess, error) {
	s, dir := project.Settings, string(project.Dir)
	hasSettings := s.Path != "" || s.DefaultsPath != ""
	providerFile, _ := userfile.Find(dir, provider.FileBase)

	// Settings for another cluster have a default of their own: the first provider of the repo's file.
	hasOwnDefault := hasSettings && providerFile != "" && !isEmbedded
	if s.EnableProviders != nil || hasOwnDefault {
		return nil, nil
	}
	guess, err := Guess(ctx, dir)
	if hasSettings && errors.Is(err, ErrNoManifests) {
		return nil, nil // The folder only gathers providers from elsewhere.
	}
	return guess, err
}
