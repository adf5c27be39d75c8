package catalog

import (
	"maps"
	"path/filepath"
	"slices"

	"golang.org/x/mod/modfile"

	"github.com/tilt-prepare/tilt-prepare/internal/model/release"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/gomod"
	"github.com/tilt-prepare/tilt-prepare/provider"
)

// CoreName is the core's name in the settings.
const CoreName = "core"

// builtIns are Cluster API's own providers. The table stands in for the provider file that cluster-api does not have.
var builtIns = []struct {
	name string
	// folders are where it is in a checkout, newest layout first.
	folders []string
	// released is its file in a release, or "".
	released string
	config   provider.Config
}{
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

func (c *Catalog) isCheckout(dir string) bool {
	data, _ := c.record.ReadFile(filepath.Join(dir, "go.mod"))
	return modfile.ModulePath(data) == gomod.ClusterAPI
}

// addBuiltIns adds the checkout's providers, except where a provider file has taken the name or a release is asked for.
func (c *Catalog) addBuiltIns() {
	for _, builtIn := range builtIns {
		for _, folder := range builtIn.folders {
			_, taken := c.known[builtIn.name]
			if taken || c.Checkout == "" || c.settings.CAPIVersion != "" && builtIn.released != "" {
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

// addReleases adds the built-in providers that no checkout gave.
func (c *Catalog) addReleases(dir string) {
	version := c.settings.CAPIVersion
	if version == "" && c.Checkout == "" {
		version = c.releaseInGoMod(dir)
	}
	if version == "" {
		return
	}
	source := release.ClusterAPI(c.settings)
	for _, builtIn := range builtIns {
		if _, taken := c.known[builtIn.name]; !taken && builtIn.released != "" {
			config := builtIn.config
			config.Version = version
			c.known[builtIn.name] = Definition{
				Name: builtIn.name, Origin: "the Cluster API release " + version, Config: config,
				Components: source.Locate(version, builtIn.released), Metadata: source.Locate(version, "metadata.yaml"),
			}
		}
	}
}

// releaseInGoMod returns the Cluster API release that a go.mod requires. It asks the working directory's module
// first, then those of the enabled providers, then the others.
func (c *Catalog) releaseInGoMod(dir string) string {
	folders := []string{dir}
	for _, name := range slices.Concat(c.settings.EnableProviders, slices.Sorted(maps.Keys(c.known))) {
		if definition, known := c.known[name]; known {
			folders = append(folders, definition.Context)
		}
	}
	for _, folder := range folders {
		if version := gomod.ClusterAPIRelease(folder, c.record); version != "" {
			return version
		}
	}
	return ""
}

func isBuiltIn(name string) bool {
	for _, builtIn := range builtIns {
		if builtIn.name == name {
			return true
		}
	}
	return false
}
