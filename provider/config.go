// Package provider reads tilt-provider files and decides each provider's type.
package provider

import "github.com/tilt-prepare/tilt-prepare/finding"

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
	// ManagerName is the value of the old key manager_name, which is only compared with the workload that is found.
	ManagerName string `json:"-"`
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
	// PassEnv are variables of your shell that a controller on the host gets, such as `HOME` or `AWS_*`. It is for the settings only.
	PassEnv []string `json:"pass_env,omitzero" form:"names"`
	// GoMain is the main package, or a file in it. Default: the one that the Dockerfile builds, else the one that starts a manager.
	GoMain string `json:"go_main,omitempty"`
	// BuildTags are passed to `go build`.
	BuildTags []string `json:"build_tags,omitzero" form:"names"`
	// LDFlags are passed to the linker, with `${VARIABLES}` filled in.
	LDFlags string `json:"ldflags,omitempty" form:"lines"`
	// LiveReloadDeps are paths that trigger a build, besides all that the binary imports or embeds.
	LiveReloadDeps []string `json:"live_reload_deps,omitzero"`
	// Generate is a code generator to run before a build.
	Generate *Generate `json:"generate,omitempty"`
	// KustomizeFolder holds the provider's kustomization. Default: `config/default`, or `config` if the kustomization there
	// includes that.
	KustomizeFolder string `json:"kustomize_folder,omitempty"`
	// KustomizeOptions are flags of `kustomize build`: `--load-restrictor`, `--enable-helm`, `--helm-command`, `--enable-alpha-plugins`, `--enable-exec`, `--reorder`.
	KustomizeOptions []string `json:"kustomize_options,omitzero" form:"flags"`
	// Helm takes the manifests from a chart instead of kustomize.
	Helm *Helm `json:"helm,omitempty"`
	// Release is the URL or path of released components, which then run as they are. It needs `version`, and is for the settings only.
	Release string `json:"release,omitempty"`
	// Patches change the manifests from any source, before variables are filled in. They are written as in a kustomization.
	Patches []Patch `json:"patches,omitzero"`
	// ApplyProviderYAML set to false builds the provider but leaves its manifests to you. Default: true.
	ApplyProviderYAML *bool `json:"apply_provider_yaml,omitempty"`
	// AdditionalResources are YAML files that are applied with the provider, as they are.
	AdditionalResources []string `json:"additional_resources,omitzero"`
	// AdditionalUncategorizedResources are treated like `additional_resources`.
	AdditionalUncategorizedResources []string `json:"additional_uncategorized_resources,omitzero"`
	// ResourceDeps are Tilt resources that must be ready before the provider is first applied.
	ResourceDeps []string `json:"resource_deps,omitzero" form:"names"`
	// ImageFiles are files and folders to put into the image: a map from the repo's path to the image's.
	ImageFiles map[string]string `json:"image_files,omitzero"`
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

// Patch is an entry of kustomize's `patches`.
type Patch struct {
	// Path is a file that holds the patch.
	Path string `json:"path,omitempty"`
	// Patch is the text of a strategic merge patch or a JSON patch.
	Patch string `json:"patch,omitempty"`
	// Target selects the objects. Default: the one that a strategic merge patch names.
	Target *PatchTarget `json:"target,omitempty"`
	// Options are `allowNameChange` and `allowKindChange`.
	Options map[string]bool `json:"options,omitempty"`

	// Position is where the entry starts.
	Position finding.Position `json:"-"`
}

// PatchTarget selects objects. Its names are regular expressions.
type PatchTarget struct {
	// Group is the API group.
	Group string `json:"group,omitempty"`
	// Version is the API version.
	Version string `json:"version,omitempty"`
	// Kind is the kind.
	Kind string `json:"kind,omitempty"`
	// Name is the name, with any prefix that kustomize has added.
	Name string `json:"name,omitempty"`
	// Namespace is the namespace.
	Namespace string `json:"namespace,omitempty"`
	// LabelSelector selects by labels, as kubectl does.
	LabelSelector string `json:"labelSelector,omitempty"`
	// AnnotationSelector selects by annotations in the same way.
	AnnotationSelector string `json:"annotationSelector,omitempty"`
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
