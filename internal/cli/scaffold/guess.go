package scaffold

import (
	"cmp"
	"context"
	"io"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/catalog"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/gomod"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/inputs"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
	"github.com/tilt-prepare/tilt-prepare/provider"
)

// ErrNoManifests says that a folder has nothing that looks like a provider.
var ErrNoManifests = errors.New("it has neither config/default nor one clear Helm chart")

// Guess returns what `init` would enable in a repo that has no settings. It is nil in a cluster-api checkout, whose
// defaults are right as they are.
func Guess(ctx context.Context, dir string, log io.Writer) (*loop.Guess, error) {
	if catalog.IsCheckout(dir, inputs.NewRecorder(nil)) {
		return nil, nil
	}
	entries, guessed, err := findProviders(ctx, dir, log)
	if err != nil {
		return nil, err
	}
	guess := guessSettings(ctx, dir, entries)
	if guessed {
		guess.Providers = map[string]provider.Config{}
		for _, entry := range entries {
			entry.Config.Context = cmp.Or(entry.Config.Context, ".")
			guess.Providers[entry.Name] = entry.Config
		}
	}
	return guess, nil
}

// findProviders returns the entries of the repo's provider file or, if it has none, guessed ones.
func findProviders(ctx context.Context, dir string, log io.Writer) (entries []provider.Entry, guessed bool, err error) {
	path, _ := userfile.Find(dir, provider.FileBase)
	if path == "" {
		entries, err = guessEntries(ctx, dir, log)
		return entries, true, err
	}
	file, err := provider.Load(path)
	if err != nil {
		return nil, false, err
	}
	if len(file.Entries) == 0 {
		return nil, false, finding.New(finding.Position{File: path}, "the file defines no provider", "fill it in, or delete it")
	}
	return file.Entries, false, nil
}

// guessSettings enables a repo's providers, and those of Cluster API's that its templates use.
func guessSettings(ctx context.Context, dir string, entries []provider.Entry) *loop.Guess {
	guess := &loop.Guess{NoCore: true}
	for i, entry := range entries {
		isEdition := func(earlier provider.Entry) bool { return shareWorkload(ctx, dir, earlier, entry) }
		if !slices.ContainsFunc(entries[:i], isEdition) {
			guess.Enable = append(guess.Enable, entry.Name)
		}
		use := gomod.ClusterAPIOf(definitionOf(dir, entry).Context, inputs.NewRecorder(nil))
		guess.NoCore = guess.NoCore && use.Version == "" && use.LocalDir == ""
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
		folders = append(folders, filepath.Join(definitionOf(dir, entry).Context, "templates"))
	}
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
