// Package catalog finds the providers that the settings can name, and picks the enabled ones.
package catalog

import (
	"cmp"
	stderrors "errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/build/repo"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/cache"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
	"github.com/tilt-prepare/tilt-prepare/plan"
	"github.com/tilt-prepare/tilt-prepare/provider"
	"github.com/tilt-prepare/tilt-prepare/settings"
)

// Definition is all that is known of a provider before its manifests are read.
type Definition struct {
	Name string
	// DefinedIn is the place in a provider file or the settings. Origin describes a source that is neither.
	DefinedIn finding.Position
	Origin    string
	// Repo is the folder of the provider's file, and Context the provider's own. Both are empty for a release.
	Repo, Context string
	Config        provider.Config
	// BuiltIn providers are built although their config names no image: it is the one in their manifests.
	BuiltIn bool
	// Components and Metadata are set for a provider that comes from a release.
	Components, Metadata plan.Download
	// Templates are the files of that release which may be templates.
	Templates []plan.Download
	// Module is set for one that comes from Cluster API's Go module.
	Module *plan.Module
	// SettingsDir is the settings' folder. It is set only if the paths of its patches may start there.
	SettingsDir string
	// ManagerName is the value of the old key manager_name, which names a workload.
	ManagerName string
	// KeyAt holds the place of each key that the settings give it. It is left out of the cache's key, since
	// a line moves with any edit above it.
	KeyAt map[string]finding.Position `json:"-"`
}

// Source says, for people, where the provider comes from.
func (d Definition) Source() string { return cmp.Or(d.Origin, d.DefinedIn.String(), "the settings") }

// Catalog holds the providers of a working directory and its settings.
type Catalog struct {
	// Enabled are the providers to run, the core first.
	Enabled []Definition
	// Checkout is the folder of a cluster-api checkout, or "".
	Checkout string
	Warnings []*finding.Finding

	settings *settings.Settings
	record   *cache.Recorder
	known    map[string]Definition
	// own is the first provider in the working directory's provider file.
	own      string
	problems []error
	// incomplete is set when a file could not be read, so an unknown name may be one that the file defines.
	incomplete bool
}

// Load reads the provider files that the settings lead to. The error lists all that is wrong.
func Load(dir string, s *settings.Settings, record *cache.Recorder) (*Catalog, error) {
	c := &Catalog{settings: s, record: record, known: map[string]Definition{}}
	c.addRepo(dir, true)
	c.addListedRepos(dir)
	c.addBuiltIns()
	c.addDefinedInSettings()

	// With no checkout listed, go.mod tells which Cluster API the provider is written for.
	var use repo.ClusterAPIUse
	if c.Checkout == "" {
		use = c.clusterAPIInGoMod(dir)
		// If go.mod replaces Cluster API by a folder, that folder serves as the checkout.
		if use.LocalDir != "" && c.wantsOnHost(CoreName) && IsCheckout(use.LocalDir, c.record) {
			c.Checkout = use.LocalDir
			c.addBuiltIns()
		}
	}
	c.addPublished(use)
	c.addReleases()

	c.applyOverrides()
	c.enable()
	return c, stderrors.Join(c.problems...)
}

// addListedRepos adds each folder of provider_repos once. The working directory has been added already.
func (c *Catalog) addListedRepos(workingDir string) {
	added := []string{workingDir}
	for i, typed := range c.settings.ProviderRepos {
		repo := userfile.RealPath(userfile.ResolvePath(c.settings.Dir, typed))
		if slices.Contains(added, repo) {
			continue
		}
		added = append(added, repo)

		at := c.settings.Position("provider_repos", strconv.Itoa(i))
		if _, isDir := c.record.Stat(repo); !isDir {
			c.incomplete = true
			c.report(at, fmt.Sprintf("the folder %s does not exist", repo), pathFix+", and list one folder an item")
		} else if !c.addRepo(repo, false) && !c.definedInSettings(repo) {
			c.incomplete = true
			c.report(at, repo+" has no tilt-provider.yaml or .json",
				"run `tilt-prepare init` there, or define its provider under `providers` with a `context`")
		}
	}
}

const pathFix = "correct the path, which starts at the settings file's folder"

func (c *Catalog) report(at finding.Position, message, fix string) {
	if len(c.problems) < userfile.MaxMessages {
		c.problems = append(c.problems, finding.New(at, message, fix))
	}
}

func (c *Catalog) warn(at finding.Position, message, fix string) {
	c.Warnings = append(c.Warnings, finding.New(at, message, fix))
}

// addRepo adds a folder's providers, and reports whether it has a provider file or is a cluster-api checkout.
func (c *Catalog) addRepo(repo string, isWorkingDir bool) bool {
	isCheckout := IsCheckout(repo, c.record)
	if isCheckout && c.Checkout != "" {
		message := fmt.Sprintf("%s and %s are both cluster-api checkouts", c.Checkout, repo)
		c.report(c.settings.Position("provider_repos"), message, "keep one")
	} else if isCheckout {
		c.Checkout = repo
	}

	// Each name that the file may have is watched, so that a new file is noticed.
	for _, candidate := range userfile.Candidates(repo, provider.FileBase) {
		c.record.Watch(candidate)
	}
	path, warnings := userfile.Find(repo, provider.FileBase)
	c.Warnings = append(c.Warnings, warnings...)
	if path == "" {
		return isCheckout
	}

	c.addProviderFile(repo, path, isWorkingDir)
	return true
}

// addProviderFile adds the providers that a repo's provider file defines.
func (c *Catalog) addProviderFile(repo, path string, isWorkingDir bool) {
	file, err := provider.Load(path)
	if err != nil {
		c.problems, c.incomplete = append(c.problems, err), true
		return
	}
	c.Warnings = append(c.Warnings, file.Findings...)
	if len(file.Entries) == 0 {
		c.warn(finding.Position{File: path}, "the file defines no provider", "give it a `name` and a `config`")
	}

	for _, entry := range file.Entries {
		at := finding.Position{File: path, Line: entry.Line}
		definition := Definition{Name: entry.Name, DefinedIn: at, Repo: repo, Context: repo, Config: entry.Config}
		definition.ManagerName, definition.KeyAt = entry.ManagerName, map[string]finding.Position{"image_files": at}
		definition.Context = userfile.RealPath(definition.Path(entry.Config.Context, c.record))

		if first, taken := c.known[entry.Name]; taken {
			message := fmt.Sprintf("the provider %q is also defined in %s", entry.Name, first.Source())
			c.report(at, message, "rename one, or drop one repo from provider_repos")
			continue
		}
		c.known[entry.Name] = definition
		if isWorkingDir && c.own == "" {
			c.own = entry.Name
		}
	}
}

func (c *Catalog) contextOf(config provider.Config) string {
	return userfile.RealPath(userfile.ResolvePath(c.settings.Dir, config.Context))
}

func (c *Catalog) definedInSettings(repo string) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(c.settings.Providers)), func(config provider.Config) bool {
		return config.Context != "" && c.contextOf(config) == repo
	})
}

func (c *Catalog) addDefinedInSettings() {
	for _, name := range slices.Sorted(maps.Keys(c.settings.Providers)) {
		config := c.settings.Providers[name]
		if config.Context == "" {
			continue
		}
		context := c.contextOf(config)
		if _, err := os.Stat(context); err != nil {
			at := c.settings.Position("providers", name, "context")
			c.report(at, fmt.Sprintf("the folder %s does not exist", context), pathFix)
		}
		definition, known := c.known[name]
		if !known {
			definition = Definition{Name: name, DefinedIn: c.settings.Position("providers", name), Repo: context}
			// The providers of one repo share the metadata.yaml at its root.
			if root := repo.ModuleRoot(context); root != "" && files.IsWithin(root, c.settings.Dir) {
				definition.Repo = root
			}
		}
		definition.Context = context
		c.known[name] = definition
	}
}

// HasDisabled reports whether a repo's provider is known and not enabled.
func (c *Catalog) HasDisabled() bool {
	for name, known := range c.known {
		if !c.IsEnabled(name) && known.Context != "" && known.Module == nil {
			return true
		}
	}
	return false
}

// Paths is Path for a list.
func (d Definition) Paths(paths []string, record *cache.Recorder) []string {
	var resolved []string
	for _, path := range paths {
		resolved = append(resolved, d.Path(path, record))
	}
	return resolved
}

// PatchPath is Path for a patch's file. A patch that the settings name may also be in the settings' folder, since a
// release has no folder, and users do not keep their own files in someone else's checkout.
func (d Definition) PatchPath(path string, record *cache.Recorder) string {
	if d.SettingsDir == "" {
		return d.Path(path, record)
	}
	if d.Context != "" && record.Exists(d.Path(path, record)) {
		return d.Path(path, record)
	}
	return userfile.ResolvePath(d.SettingsDir, path)
}

// Path resolves a path in the provider's config. One with a leading slash is tried from the context, as upstream
// does, then from the repo's root, then as it is.
func (d Definition) Path(path string, record *cache.Recorder) string {
	if !filepath.IsAbs(path) {
		return userfile.ResolvePath(cmp.Or(d.Context, d.SettingsDir), path)
	}
	candidates := []string{filepath.Join(d.Context, path), filepath.Join(d.Repo, path), filepath.Clean(path)}
	for _, candidate := range candidates {
		if record.Exists(candidate) {
			return candidate
		}
	}
	return candidates[0]
}
