package catalog

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"

	"golang.org/x/mod/modfile"

	"github.com/tilt-prepare/tilt-prepare/internal/build/repo"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/cache"
	"github.com/tilt-prepare/tilt-prepare/internal/release"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
	"github.com/tilt-prepare/tilt-prepare/provider"
	"github.com/tilt-prepare/tilt-prepare/settings"
)

// CoreName is the core's name in the settings.
const CoreName = "core"

// builtIn is one of Cluster API's own providers.
type builtIn struct {
	name string
	// folders are where it is in a checkout, newest layout first.
	folders []string
	// released is its file in a release, or "".
	released string
	config   provider.Config
}

// releasedTemplates are the templates in a release, by the file of their provider. A release has no list of its files,
// and an old one lacks some of these. All need ClusterClasses.
var releasedTemplates = map[string][]string{
	"infrastructure-components-development.yaml": {
		"cluster-template-development.yaml", "cluster-template-development-mp.yaml", "clusterclass-quick-start.yaml",
		"cluster-template-in-memory.yaml", "clusterclass-in-memory.yaml",
	},
}

// builtIns stands in for the provider file that cluster-api does not have.
var builtIns = []builtIn{
	{CoreName, []string{"core", "."}, "core-components.yaml", provider.Config{Label: "CAPI"}},
	{"kubeadm-bootstrap", []string{"bootstrap/kubeadm"}, "bootstrap-components.yaml", provider.Config{Label: "CABPK"}},
	{"kubeadm-control-plane", []string{"controlplane/kubeadm"}, "control-plane-components.yaml",
		provider.Config{Label: "KCP"}},
	{"docker", []string{"test/infrastructure/docker"}, "infrastructure-components-development.yaml",
		provider.Config{Label: "CAPD"}},
	{"in-memory", []string{"test/infrastructure/inmemory"}, "", provider.Config{Label: "CAPIM"}},
	{"test-extension", []string{"test/extension"}, "", provider.Config{
		Label: "test-extension", ResourceDeps: []string{"capi_controller"},
		AdditionalResources: []string{"config/tilt/extensionconfig.yaml"},
	}},
}

// IsCheckout reports whether a folder is a checkout of cluster-api.
func IsCheckout(dir string, record *cache.Recorder) bool {
	data, _ := record.ReadFile(filepath.Join(dir, "go.mod"), userfile.MaxSettings) // It is only a hint, and may be missing.
	return modfile.ModulePath(data) == release.ClusterAPIModule
}

// addBuiltIns adds the checkout's providers, except where a provider file has taken the name or a release is asked for.
func (c *Catalog) addBuiltIns() {
	for _, builtIn := range builtIns {
		for _, folder := range builtIn.folders {
			_, taken := c.known[builtIn.name]
			isFromRelease := c.settings.CAPIVersion != "" && builtIn.released != ""
			if taken || c.Checkout == "" || isFromRelease {
				break
			}
			context := filepath.Join(c.Checkout, folder)
			if c.record.Exists(filepath.Join(context, "config", "default", "kustomization.yaml")) {
				c.known[builtIn.name] = Definition{
					Name: builtIn.name, Origin: "the cluster-api checkout " + c.Checkout,
					Repo: c.Checkout, Context: context, Config: builtIn.config, BuiltIn: true,
				}
			}
		}
	}
}

// addPublished adds the built-in providers that no checkout gave: from the Go module those that run on the host,
// and the others from the release.
func (c *Catalog) addPublished(use repo.ClusterAPIUse) {
	if c.settings.CAPIVersion != "" {
		use = repo.ClusterAPIUse{Version: c.settings.CAPIVersion}
	} else if c.Checkout != "" {
		return
	}
	source, version := release.ClusterAPI(c.settings), use.Release()
	for _, builtIn := range builtIns {
		switch _, taken := c.known[builtIn.name]; {
		case taken:
		case use.Version != "" && c.wantsOnHost(builtIn.name):
			c.addFromModule(builtIn, use)
		case version != "" && builtIn.released != "":
			config := builtIn.config
			config.Version = version
			definition := Definition{
				Name: builtIn.name, Origin: "the Cluster API release " + version, Config: config,
				Components: source.Locate(version, builtIn.released), Metadata: source.Locate(version, "metadata.yaml"),
			}
			for _, file := range releasedTemplates[builtIn.released] {
				definition.Templates = append(definition.Templates, source.Locate(version, file))
			}
			c.known[builtIn.name] = definition
		}
	}
}

// wantsOnHost reports whether a built-in provider is to run on the host, as a release cannot. The others follow the
// core, unless they say otherwise.
func (c *Catalog) wantsOnHost(name string) bool {
	s := c.settings
	run := cmp.Or(s.Providers[name].Run, s.Providers[CoreName].Run)
	return run == provider.RunHost || s.ManagementCluster == settings.ClusterEmbedded
}

// clusterAPIInGoMod returns how the providers depend on Cluster API. It asks the working directory's module first,
// then those of the enabled providers, then the others.
func (c *Catalog) clusterAPIInGoMod(dir string) repo.ClusterAPIUse {
	folders := []string{dir}
	for _, name := range slices.Concat(c.settings.EnableProviders, slices.Sorted(maps.Keys(c.known))) {
		if definition, known := c.known[name]; known {
			folders = append(folders, definition.Context)
		}
	}
	for _, folder := range folders {
		if use := repo.ClusterAPIOf(folder, c.record); use.Version != "" || use.LocalDir != "" {
			return use
		}
	}
	return repo.ClusterAPIUse{}
}

func isBuiltIn(name string) bool {
	for _, builtIn := range builtIns {
		if builtIn.name == name {
			return true
		}
	}
	return false
}

// HasBuiltInTemplates reports whether the provider is one of Cluster API's own that comes with templates.
func (d Definition) HasBuiltInTemplates() bool {
	if !d.BuiltIn {
		return len(d.Templates) > 0
	}
	return slices.ContainsFunc(builtIns, func(b builtIn) bool { return b.name == d.Name && releasedTemplates[b.released] != nil })
}
