// Package provider reads tilt-provider files and decides each provider's type.
package provider

// RunMode says where a provider's controller runs.
type RunMode string

// The places where a controller can run.
const (
	RunPod  RunMode = "pod"
	RunHost RunMode = "host"
)

// Entry is one provider in a tilt-provider file.
type Entry struct {
	// Name is what `enable_providers` and the other settings call the provider. A prefix such as `ipam-` sets its type.
	Name string `json:"name"`
	// Config says how to build and deploy it.
	Config Config `json:"config"`

	// Line is where the entry starts in its file.
	Line int `json:"-"`
}

// Config says how to build and deploy a provider. Its paths start at Context.
type Config struct {
	_ struct{} `old:"manager_name manager-name kustomize_config"`

	// Image is the controller's image in the manifests; a tag is ignored. Without it, nothing is built.
	Image string `json:"image,omitempty"`
	// Workload is the one that runs the binary, as `NAME` or `KIND/NAME`. Default: found by its image.
	Workload string `json:"workload,omitempty"`
	// Context is the provider's folder, from the file's folder. Default: that folder.
	Context string `json:"context,omitempty"`
	// Label names the Tilt group and, in lower case, the resources. Default: the name.
	Label string `json:"label,omitempty"`
	// Type is the provider's type, when the other rules give the wrong one. clusterctl's spelling (`IPAMProvider`) works too.
	Type string `json:"type,omitempty"`
	// Version is for clusterctl's inventory. Default: patch 99 of the newest series in `metadata.yaml`, else `nextVersion` in `clusterctl-settings.json`, else `v0.0.99`.
	Version string `json:"version,omitempty"`
	// Run is where the controller runs. Default: `run` in the settings.
	Run RunMode `json:"run,omitempty" enum:"pod host"`
	// GoMain is the main package, or a file in it. Default: found in `.`, `cmd`, `cmd/manager` or the only folder in `cmd`.
	GoMain string `json:"go_main,omitempty"`
	// BuildTags are passed to `go build`.
	BuildTags []string `json:"build_tags,omitzero" form:"names"`
	// LDFlags are passed to the linker.
	LDFlags string `json:"ldflags,omitempty" form:"lines"`
	// LiveReloadDeps are paths that trigger a build, besides all that the binary imports or embeds.
	LiveReloadDeps []string `json:"live_reload_deps,omitzero"`
	// Generate is a code generator to run before a build.
	Generate *Generate `json:"generate,omitempty"`
	// KustomizeFolder holds the provider's kustomization. Default: `config/default`.
	KustomizeFolder string `json:"kustomize_folder,omitempty"`
	// KustomizeOptions are flags of `kustomize build`: `--load-restrictor`, `--enable-helm`, `--helm-command`, `--enable-alpha-plugins`, `--enable-exec`, `--reorder`.
	KustomizeOptions []string `json:"kustomize_options,omitzero" form:"flags"`
	// Helm takes the manifests from a chart instead of kustomize.
	Helm *Helm `json:"helm,omitempty"`
	// ApplyProviderYAML set to false builds the provider but leaves its manifests to you. Default: true.
	ApplyProviderYAML *bool `json:"apply_provider_yaml,omitempty"`
	// AdditionalResources are YAML files that are applied with the provider, as they are.
	AdditionalResources []string `json:"additional_resources,omitzero"`
	// AdditionalUncategorizedResources are treated like `additional_resources`.
	AdditionalUncategorizedResources []string `json:"additional_uncategorized_resources,omitzero"`
	// ResourceDeps are Tilt resources that must be ready before the provider is first applied.
	ResourceDeps []string `json:"resource_deps,omitzero" form:"names"`
	// AdditionalDockerHelperCommands are Dockerfile lines for the stage `tilt-helper`, which starts from the Go image.
	AdditionalDockerHelperCommands string `json:"additional_docker_helper_commands,omitempty" form:"lines"`
	// AdditionalDockerBuildCommands are Dockerfile lines for the final stage, `tilt`. They run as root.
	AdditionalDockerBuildCommands string `json:"additional_docker_build_commands,omitempty" form:"lines"`
}

// Generate is a code generator, such as `make generate`.
type Generate struct {
	// Command runs in the provider's folder: a string for `sh -ec`, or a list of a program and its arguments.
	Command []string `json:"command" form:"command"`
	// Paths are the files and folders whose changes run the command.
	Paths []string `json:"paths"`
}

// Helm is a chart that holds a provider's manifests.
type Helm struct {
	// Chart is the chart's folder or archive.
	Chart string `json:"chart"`
	// Values are values files, the later winning.
	Values []string `json:"values,omitzero"`
	// Namespace is the release's namespace. Default: the provider's name and `-system`.
	Namespace string `json:"namespace,omitempty"`
	// Release is the release's name. Default: the provider's name.
	Release string `json:"release,omitempty"`
}
