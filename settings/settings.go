// Package settings reads tilt-settings files.
package settings

import (
	"time"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
	"github.com/tilt-prepare/tilt-prepare/provider"
)

// Settings is a tilt-settings file, laid over the tilt-defaults file beside it. Its relative paths start at their folder.
type Settings struct {
	_ struct{} `old:"aks_kubernetes_version flatcar_version azure_location az_control_plane_machine_type az_node_machine_type cluster_class_name"`

	// ProviderRepos are folders that hold a provider file or a cluster-api checkout. The working directory always counts.
	ProviderRepos []string `json:"provider_repos,omitempty"`
	// EnableProviders are the providers to run besides the core. Default: the first in the working directory's provider file, else `docker` if there is a checkout.
	EnableProviders []string `json:"enable_providers,omitzero" form:"names"`
	// EnableCoreProvider set to false leaves the core out. Default: true.
	EnableCoreProvider *bool `json:"enable_core_provider,omitempty"`
	// Providers are overrides of provider files' keys, by provider name. With a `context` or a `release`, an entry defines a provider.
	Providers map[string]provider.Config `json:"providers,omitempty"`
	// ManagementCluster is the cluster that `up` and `cluster` work on. Default: `kind`, but `embedded` for `up` in a folder that started with no list of providers.
	ManagementCluster string `json:"management_cluster,omitempty" enum:"kind embedded"`
	// Run is where controllers run, unless a provider says otherwise. Default: `pod`, but `host` on an embedded cluster.
	Run provider.RunMode `json:"run,omitempty" enum:"pod host"`
	// HostAddress is where the cluster reaches this machine, for `run: host`. Default: worked out from the kind of cluster.
	HostAddress string `json:"host_address,omitempty"`
	// Debug is the debugging settings, by provider name.
	Debug map[string]Debug `json:"debug,omitempty"`
	// ExtraArgs are added to controllers' arguments, by provider name.
	ExtraArgs map[string][]string `json:"extra_args,omitempty" form:"flags"`
	// KustomizeSubstitutions are the values of `${VARIABLES}` in manifests and templates, as typed. They win over the environment.
	KustomizeSubstitutions map[string]string `json:"kustomize_substitutions,omitempty" form:"variables"`
	// EnvFiles are files of `NAME=VALUE` lines that give variables. They win over the environment, and the later over the earlier.
	EnvFiles []string `json:"env_files,omitempty"`
	// Variables are those that come from a command or a file, are encoded, or must be given, by name.
	Variables map[string]Variable `json:"variables,omitempty" form:"variables"`
	// KubernetesVersion is `${KUBERNETES_VERSION}` in templates.
	KubernetesVersion string `json:"kubernetes_version,omitempty"`
	// ControlPlaneMachineCount is `${CONTROL_PLANE_MACHINE_COUNT}` in templates.
	ControlPlaneMachineCount string `json:"control_plane_machine_count,omitempty"`
	// WorkerMachineCount is `${WORKER_MACHINE_COUNT}` in templates.
	WorkerMachineCount string `json:"worker_machine_count,omitempty"`
	// AllowedContexts are the kube contexts, besides local clusters, that may be written to.
	AllowedContexts []string `json:"allowed_contexts,omitempty" form:"names"`
	// ApplyTimeout is how long an apply retries and waits. Default: `5m`.
	ApplyTimeout time.Duration `json:"apply_timeout,omitempty"`
	// TriggerMode set to manual makes updates wait for a click in Tilt. Default: `auto`.
	TriggerMode string `json:"trigger_mode,omitempty" enum:"auto manual"`
	// DefaultRegistry is where images are pushed, unless the cluster announces a local registry. kind needs none.
	DefaultRegistry string `json:"default_registry,omitempty"`
	// BuildEngine builds images and runs kind. Default: `$KIND_EXPERIMENTAL_PROVIDER`, else `docker`, unless podman is
	// installed and `docker` is missing or leads to podman.
	BuildEngine string `json:"build_engine,omitempty" enum:"docker podman"`
	// BaseImage is what controllers' images start from; it needs `tar`. Default: `alpine:3`, or the Go image for a provider with `additional_docker_*` commands.
	BaseImage string `json:"base_image,omitempty"`
	// PreloadImages pulls cert-manager's images once on this machine and loads them into kind. Default: true.
	PreloadImages *bool `json:"preload_images,omitempty"`
	// CAPIVersion is the version of Cluster API to run instead of a checkout. Default, with no checkout: the one in the provider's go.mod.
	CAPIVersion string `json:"capi_version,omitempty"`
	// CAPIURL is a mirror or folder that holds `VERSION/core-components.yaml` and the release's other files. Default: `$TILT_PREPARE_CAPI_URL`, else GitHub.
	CAPIURL string `json:"capi_url,omitempty"`
	// DeployCertManager set to false never installs cert-manager. If the cluster has none, a local CA does its work.
	// Default: true.
	DeployCertManager *bool `json:"deploy_cert_manager,omitempty"`
	// CertManagerVersion is the release to install. Default: `v1.21.1`.
	CertManagerVersion string `json:"cert_manager_version,omitempty"`
	// CertManagerURL is a mirror or folder that holds `VERSION/cert-manager.yaml`, or that file itself. Default: `$TILT_PREPARE_CERT_MANAGER_URL`, else GitHub.
	CertManagerURL string `json:"cert_manager_url,omitempty"`
	// DeployObservability are tools from `hack/observability` of a cluster-api checkout.
	DeployObservability []string `json:"deploy_observability,omitempty" form:"names"`
	// AdditionalKustomizations are kustomize folders to deploy, by the name of their Tilt resource.
	AdditionalKustomizations map[string]string `json:"additional_kustomizations,omitempty"`
	// TemplateDirs are folders of cluster templates, by provider name. Default: each provider's `templates`.
	TemplateDirs map[string][]string `json:"template_dirs,omitempty"`
	// Templates are settings for one flavor each, by `FLAVOR`, `PROVIDER/FLAVOR` or the name that `template list` prints. `"*"` is for all.
	Templates map[string]Template `json:"templates,omitempty"`
	// Check configures the command `check`.
	Check Check `json:"check,omitzero"`
	// Exercise configures the command `exercise`.
	Exercise Exercise `json:"exercise,omitzero"`
	// KindClusterName names the management cluster. Default: `$CAPI_KIND_CLUSTER_NAME`, else `capi-test`.
	KindClusterName string `json:"kind_cluster_name,omitempty"`
	// Kind configures the cluster that `cluster up` creates.
	Kind Kind `json:"kind,omitzero"`

	// Path is the file that was read, or "" if there was none.
	Path string `json:"-"`
	// DefaultsPath is the tilt-defaults file that was read, or "".
	DefaultsPath string `json:"-"`
	// Dir is where relative paths start.
	Dir string `json:"-"`
	// Findings are the warnings about the file, such as keys that were ignored.
	Findings []*finding.Finding `json:"-"`

	source *userfile.File
	loader Loader
	// values are those of the env files, and of the variables' files and commands.
	values map[string]value
}

// The values of ManagementCluster.
const (
	ClusterKind     = "kind"
	ClusterEmbedded = "embedded"
)

// Debug holds one provider's debugging settings. All its ports listen on loopback only.
type Debug struct {
	// Port is where Delve listens. With it, the repo's own modules, local replacements, cluster-api and controller-runtime are built without optimisations.
	Port int `json:"port,omitempty" form:"port"`
	// Continue set to false holds the controller until a debugger attaches. Default: true.
	Continue *bool `json:"continue,omitempty"`
	// AllPackages builds every package without optimisations, the standard library too. That first build takes minutes.
	AllPackages bool `json:"all_packages,omitempty"`
	// ProfilerPort serves `/debug/pprof`.
	ProfilerPort int `json:"profiler_port,omitempty" form:"port"`
	// MetricsPort serves `/metrics`.
	MetricsPort int `json:"metrics_port,omitempty" form:"port"`
	// RaceDetector builds with `-race`. For a pod it needs Linux, on the node's architecture.
	RaceDetector bool `json:"race_detector,omitempty"`
}

// Variable says where a variable's value comes from, and what is asked of it.
type Variable struct {
	// Command prints the value, once for each load of the Tiltfile: a string for `sh -ec`, or a list of a program and its arguments.
	Command []string `json:"command,omitempty" form:"command"`
	// File holds the value.
	File string `json:"file,omitempty"`
	// Base64 encodes the value, wherever it comes from.
	Base64 bool `json:"base64,omitempty"`
	// Required fails the providers and templates that use the variable while it is unset or empty.
	Required bool `json:"required,omitempty"`
}

// Template holds the settings of one cluster template or ClusterClass.
type Template struct {
	// Path is a file or a kustomize folder that is the template. End the name with `.clusterclass` for a ClusterClass.
	Path string `json:"path,omitempty"`
	// Variables are values that win over `kustomize_substitutions` for this flavor.
	Variables map[string]string `json:"variables,omitempty" form:"variables"`
	// Before runs before the template is applied: a string for `sh -ec`, or a list of a program and its arguments.
	Before []string `json:"before,omitzero" form:"command"`
	// After runs once the workload cluster's API server answers, with `KUBECONFIG` set to it.
	After []string `json:"after,omitzero" form:"command"`
}

// Check configures the command `check`.
type Check struct {
	// Ignore lists the findings that are only counted, and fail nothing. `check` prints the entry for each.
	Ignore []Ignored `json:"ignore,omitempty"`
}

// Ignored names a finding of `check`.
type Ignored struct {
	// Check is the check that finds it.
	Check string `json:"check" enum:"contract denied hot-loop panic pruned refused webhook"`
	// Object is what the finding is about, such as a kind, a resource or a field.
	Object string `json:"object"`
}

// Exercise configures the command `exercise`.
type Exercise struct {
	// Inventory prints the resources outside the cluster, one a line: a string for `sh -ec`, or a list of a program and its arguments.
	Inventory []string `json:"inventory,omitzero" form:"command"`
}

// Kind configures the management cluster.
type Kind struct {
	// Config is a file in kind's own format, to which the other keys here are added.
	Config string `json:"config,omitempty"`
	// NodeImage is the node's image. Default: kind's of Kubernetes 1.36.1, which Cluster API 1.12.8 to 1.14 support.
	NodeImage string `json:"node_image,omitempty"`
	// IPFamily is the cluster's IP family. Default: `ipv4`.
	IPFamily string `json:"ip_family,omitempty" enum:"ipv4 ipv6 dual"`
	// RegistryPort starts a local registry on this port, which Tilt finds by itself. Default: no registry.
	RegistryPort int `json:"registry_port,omitempty" form:"port"`
	// DockerSocket mounts the engine's socket, which the docker provider needs, in the node. Default: true, but with
	// podman only if that provider is enabled.
	DockerSocket *bool `json:"docker_socket,omitempty"`
	// ExtraPortMappings are ports of the node to publish, in kind's own fields.
	ExtraPortMappings []PortMapping `json:"extra_port_mappings,omitempty"`
	// ExtraMounts are paths to mount in the node, in kind's own fields.
	ExtraMounts []Mount `json:"extra_mounts,omitempty"`
}

// PortMapping publishes a port of kind's node.
type PortMapping struct {
	// ContainerPort is the node's port.
	ContainerPort int `json:"containerPort" form:"port"`
	// HostPort is this machine's port. Default: a free one.
	HostPort int `json:"hostPort,omitempty" form:"port"`
	// ListenAddress is this machine's address. Default: all.
	ListenAddress string `json:"listenAddress,omitempty"`
	// Protocol is the port's protocol. Default: `TCP`.
	Protocol string `json:"protocol,omitempty" enum:"TCP UDP SCTP"`
}

// Mount mounts a path in kind's node.
type Mount struct {
	// HostPath is the path on this machine.
	HostPath string `json:"hostPath"`
	// ContainerPath is the path in the node.
	ContainerPath string `json:"containerPath"`
	// ReadOnly forbids writes.
	ReadOnly bool `json:"readOnly,omitempty"`
	// SelinuxRelabel relabels the path for SELinux.
	SelinuxRelabel bool `json:"selinuxRelabel,omitempty"`
	// Propagation says how later mounts spread. Default: `None`.
	Propagation string `json:"propagation,omitempty" enum:"None HostToContainer Bidirectional"`
}
