// Package plan holds the types of .tiltbuild/plan.json: all that was decided, for the Tiltfile and the commands to act on.
// A plan holds no value of a variable and no argument of a controller, so it is safe to share.
package plan

import (
	"time"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/provider"
)

// FormatVersion is the version of plan.json that this package writes. Adding a field does not change it.
const FormatVersion = 1

// Plan is the result of preparing. Its paths are absolute.
type Plan struct {
	FormatVersion int `json:"format_version"`
	// Dir is the working directory, which holds .tiltbuild.
	Dir string `json:"dir"`
	// SettingsFile is the file that was read, or "".
	SettingsFile string `json:"settings_file,omitempty"`
	// Cluster holds the settings that govern writes to the cluster.
	Cluster Cluster `json:"cluster"`
	// Providers are the enabled providers, the core first.
	Providers []Provider `json:"providers"`
	// Addons are the additional kustomizations and observability tools.
	Addons []Addon `json:"addons,omitempty"`
	// CertManager is set if it is to be installed where it is missing.
	CertManager *CertManager `json:"cert_manager,omitempty"`
	// Templates are the cluster templates and ClusterClasses of all providers.
	Templates []Template `json:"templates,omitempty"`
	// Ignored are the findings of `check` that the settings silence.
	Ignored []Ignored `json:"ignored,omitempty"`
	// Resources are what the Tiltfile declares.
	Resources []Resource `json:"resources"`
	// Watch lists the files whose change, or creation, makes this plan stale.
	Watch []string `json:"watch"`
	// Findings are the warnings. Only their text is stored, so in a plan that was read each is just a Message.
	Findings []*finding.Finding `json:"-"`
}

// Ignored names a finding of `check`.
type Ignored struct {
	Check  string `json:"check"`
	Object string `json:"object"`
}

// EmbeddedContext is the name of the embedded cluster's context, in that cluster's own kubeconfig.
const EmbeddedContext = "tilt-prepare-embedded"

// Cluster holds the settings that govern writes to the cluster.
type Cluster struct {
	// Embedded is set if the management cluster is the working directory's embedded one, which has no nodes.
	Embedded        bool          `json:"embedded,omitempty"`
	AllowedContexts []string      `json:"allowed_contexts,omitempty"`
	KindName        string        `json:"kind_name"`
	DefaultRegistry string        `json:"default_registry,omitempty"`
	BuildEngine     string        `json:"build_engine"`
	HostAddress     string        `json:"host_address,omitempty"`
	ApplyTimeout    time.Duration `json:"apply_timeout_nanoseconds"`
}

// Manifests is a set of objects that one Tilt resource applies.
type Manifests struct {
	Name string `json:"name"`
	// Error says why preparing failed. Applying then fails with it.
	Error string `json:"error,omitempty"`
	// Cause is the error that Error is the text of. It is not stored.
	Cause error `json:"-"`
	// Files hold the objects.
	Files []string `json:"files,omitempty"`
	// Digest changes when the objects do.
	Digest string `json:"digest,omitempty"`
	// Namespace is for objects that name none.
	Namespace string `json:"namespace,omitempty"`
	// Shared are the objects, as GROUP/KIND/NAMESPACE/NAME, that another provider or addon applies.
	Shared []string `json:"shared,omitempty"`
	// Objects counts what kustomize or helm emitted, and CRDs the CRDs among them.
	Objects int `json:"objects"`
	CRDs    int `json:"crds"`
	// HasWorkloads is set if any object keeps pods running.
	HasWorkloads bool `json:"has_workloads,omitempty"`
	// CRDDigest changes when the CRDs do.
	CRDDigest string `json:"crd_digest,omitempty"`
	// NeedsCertManager is set if the objects to apply include cert-manager's kinds.
	NeedsCertManager bool `json:"needs_cert_manager,omitempty"`
	// Cached is set if this run found the files up to date. It is not stored, so that equal input gives equal bytes.
	Cached bool `json:"-"`
}

// Provider is an enabled provider.
type Provider struct {
	Manifests
	provider.Classification
	// Label names the provider's group in Tilt. Its resources start with the label in lower case.
	Label string `json:"label"`
	// DefinedIn says where the provider comes from, such as FILE:LINE.
	DefinedIn string `json:"defined_in"`
	// Context is the provider's folder.
	Context string `json:"context,omitempty"`
	// Version is the version in clusterctl's inventory.
	Version string `json:"version,omitempty"`
	// Contract is the one that its metadata.yaml gives that version, or "".
	Contract string `json:"contract,omitempty"`
	// Downloads are the files of a release that are not in the cache yet.
	Downloads []Download `json:"downloads,omitempty"`
	// TemplateDownloads are the templates that its release may have.
	TemplateDownloads []Download `json:"template_downloads,omitempty"`
	// Module is set for one of Cluster API's own providers that comes from its Go module.
	Module *Module `json:"module,omitempty"`
	// CAPIVersion is the Cluster API release that its go.mod requires, or "".
	CAPIVersion string `json:"capi_version,omitempty"`
	// Build is set if the provider has a binary to build.
	Build *Build `json:"build,omitempty"`
	// Controller is set if the manifests run that binary.
	Controller *Controller `json:"controller,omitempty"`
	Debug      Debug       `json:"debug,omitzero"`
	// Variables are those that its manifests and linker flags use.
	Variables []string `json:"variables,omitempty"`
	// MissingVariables are those of them that are required and have no value. Nothing is built while there is one.
	MissingVariables []string `json:"missing_variables,omitempty"`
	// UnsetVariables have neither a value nor a default.
	UnsetVariables []string `json:"unset_variables,omitempty"`
	// SecretVariables go into a Secret, so their values are masked in all output.
	SecretVariables []string `json:"secret_variables,omitempty"`
	// Inputs are the files that its manifests are made from, or that would be used if they appeared.
	Inputs []string `json:"inputs,omitempty"`
}

// Build says how to build a provider's binary and image.
type Build struct {
	Run provider.RunMode `json:"run"`
	// Main is the folder of the main package.
	Main string   `json:"main"`
	Tags []string `json:"tags,omitempty"`
	// LDFlags has any credential in it masked, and no variable filled in. If that makes a difference, LDFlagsFile,
	// which only its owner can read, holds the real ones.
	LDFlags     string `json:"ldflags,omitempty"`
	LDFlagsFile string `json:"ldflags_file,omitempty"`
	// Modules are the folders of the main module, its local replacements and its workspace.
	Modules []string `json:"modules,omitempty"`
	// ModulePaths are those modules as Go code imports them.
	ModulePaths []string `json:"module_paths,omitempty"`
	// Workspace is the go.work that applies, or "".
	Workspace string `json:"workspace,omitempty"`
	// Deps are the provider's live_reload_deps.
	Deps []string `json:"deps,omitempty"`
	// Generate has any credential in its command masked.
	Generate *provider.Generate `json:"generate,omitempty"`
	// Image is the name under which Tilt builds the image.
	Image string `json:"image,omitempty"`
	// ImageFiles are the repo's files and folders that go into the image.
	ImageFiles []ImageFile `json:"image_files,omitempty"`
}

// ImageFile is a file or a folder for an image.
type ImageFile struct {
	// From is its path in the repo, Staged that of its copy from the image's context, and To its path in the image.
	From   string `json:"from"`
	Staged string `json:"staged"`
	To     string `json:"to"`
}

// Module says where a provider is in Cluster API's Go modules. It cannot change, so it is built once and not watched.
type Module struct {
	// Path is the module that holds it, and Package its main package.
	Path    string `json:"path"`
	Package string `json:"package"`
	// Sources maps each module that its build needs to what stands for it, as PATH@VERSION.
	Sources map[string]string `json:"sources"`
}

// Controller is the container that runs a provider's binary.
type Controller struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Container string `json:"container"`
	// Image is the container's image in the manifests.
	Image string `json:"image"`
	// WebhookServices are the Services, as NAMESPACE/NAME, through which webhooks reach it, on its port WebhookPort.
	WebhookServices []string `json:"webhook_services,omitempty"`
	WebhookPort     int      `json:"webhook_port,omitempty"`
	// WebhookPaths are the paths that it must serve there to be ready.
	WebhookPaths []string `json:"webhook_paths,omitempty"`
	// MetricsPort is the container's port for metrics, and MetricsScheme is http or https.
	MetricsPort   int    `json:"metrics_port"`
	MetricsScheme string `json:"metrics_scheme"`
	// ElectsLeader is set if the manifests turn leader election on, which the loop turns off.
	ElectsLeader bool `json:"elects_leader,omitempty"`
	// UserFlags are the names of the flags that extra_args sets.
	UserFlags []string `json:"user_flags,omitempty"`
	// PassEnv names the user's variables that it gets on the host. A name that ends with * stands for all that start so.
	PassEnv []string `json:"pass_env,omitempty"`
	// MountsEngineSocket is set if its pod mounts the socket of the container engine.
	MountsEngineSocket bool `json:"mounts_engine_socket,omitempty"`
	// Digest changes when anything does that the process reads at its start.
	Digest string `json:"digest"`
}

// Debug holds a provider's debugging settings. A port of 0 is off.
type Debug struct {
	Port         int  `json:"port,omitempty"`
	Continue     bool `json:"continue,omitempty"`
	ProfilerPort int  `json:"profiler_port,omitempty"`
	MetricsPort  int  `json:"metrics_port,omitempty"`
	RaceDetector bool `json:"race_detector,omitempty"`
	AllPackages  bool `json:"all_packages,omitempty"`
}

// Addon is an additional kustomization or an observability tool.
type Addon struct {
	Manifests
	// Dir is its kustomize folder.
	Dir string `json:"dir"`
	// Deferred is set if it is built when it is applied, because that pulls charts.
	Deferred bool `json:"deferred,omitempty"`
	// Workload is the one that Tilt follows and forwards ports to, or "" for all.
	Workload string `json:"workload,omitempty"`
}

// CertManager says which cert-manager to install.
type CertManager struct {
	Version       string   `json:"version"`
	Manifest      Download `json:"manifest"`
	PreloadImages bool     `json:"preload_images,omitempty"`
}

// Download is a file of a release.
type Download struct {
	// URL is where the file comes from, without any password and with its query masked. It is "" for a local file, and
	// PATH@VERSION for a Go module.
	URL  string `json:"url,omitempty"`
	Path string `json:"path"`
}

// Template is a cluster template or a ClusterClass.
type Template struct {
	// Name is unique in the plan, and names the template's Tilt resource.
	Name         string     `json:"name"`
	Provider     string     `json:"provider"`
	Flavor       string     `json:"flavor"`
	ClusterClass bool       `json:"cluster_class,omitempty"`
	File         string     `json:"file"`
	Variables    []Variable `json:"variables,omitempty"`
	// Folder is set if kustomize made File from it.
	Folder string `json:"folder,omitempty"`
	// Error says why a template with a `path` cannot be used.
	Error string `json:"error,omitempty"`
	// SecretVariables go into a Secret, so their values are masked in all output.
	SecretVariables []string `json:"secret_variables,omitempty"`
}

// Variable is a ${VARIABLE} of a template.
type Variable struct {
	Name string `json:"name"`
	// Default is the one in the template, or "".
	Default string `json:"default,omitempty"`
}

// SettingsKeys returns the keys under `templates` in the settings that apply to the template, the most general first.
func (t Template) SettingsKeys() []string {
	flavor := t.Flavor
	if t.ClusterClass {
		flavor += ".clusterclass"
	}
	return []string{flavor, t.Provider + "/" + flavor, t.Name}
}

// AllManifests returns the manifests of the providers, and then those of the addons.
func (p *Plan) AllManifests() []*Manifests {
	var all []*Manifests
	for i := range p.Providers {
		all = append(all, &p.Providers[i].Manifests)
	}
	for i := range p.Addons {
		all = append(all, &p.Addons[i].Manifests)
	}
	return all
}

// OnHost reports whether the provider's binary runs on this machine.
func (p *Provider) OnHost() bool {
	return p.Build != nil && p.Build.Run == provider.RunHost
}

// ProviderNames returns the names of the providers.
func (p *Plan) ProviderNames() []string {
	var names []string
	for _, provider := range p.Providers {
		names = append(names, provider.Name)
	}
	return names
}

// Provider returns the provider of that name, or nil.
func (p *Plan) Provider(name string) *Provider {
	for i := range p.Providers {
		if p.Providers[i].Name == name {
			return &p.Providers[i]
		}
	}
	return nil
}

// IsOwn reports whether the provider is in the user's folders. A release, or one of Cluster API's own modules, is not
// the user's to fix.
func (p *Provider) IsOwn() bool { return p.Context != "" && p.Module == nil }
