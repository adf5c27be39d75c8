package settings

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/command"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
)

// protectedRegistryPath is the project that Cluster API's staging images are published from.
const protectedRegistryPath = "k8s-staging-cluster-api"

// validate reports the mistakes that decoding cannot see, and brings some values into their usual form.
func (s *Settings) validate() {
	s.canonicalVersion("capi_version", &s.CAPIVersion)
	s.canonicalVersion("cert_manager_version", &s.CertManagerVersion)

	s.validateRegistry()
	s.validateBareNames()
	s.validateProviders()
	s.validateResourceNames()
	s.validateKind()
	s.validateIgnored()
}

func (s *Settings) validateIgnored() {
	for i, ignored := range s.Check.Ignore {
		if ignored.Check == "" || ignored.Object == "" {
			s.source.Report(s.source.At("check", "ignore", strconv.Itoa(i)), "this entry of check.ignore needs a check and an object",
				"copy the entry that `tilt-prepare check` prints under the finding")
		}
	}
}

func (s *Settings) validateRegistry() {
	file := s.source
	s.DefaultRegistry = strings.TrimRight(strings.TrimSpace(s.DefaultRegistry), "/")
	if slices.Contains(strings.Split(s.DefaultRegistry, "/"), protectedRegistryPath) {
		file.Report(file.At("default_registry"), "default_registry is Cluster API's protected staging registry",
			"name one of your own, or none for kind")
	}
}

// validateBareNames checks the values that go into command lines and Dockerfiles as single words.
func (s *Settings) validateBareNames() {
	file := s.source
	for _, word := range []struct{ key, value string }{
		{"default_registry", s.DefaultRegistry}, {"base_image", s.BaseImage},
		{"kind_cluster_name", s.KindClusterName}, {"host_address", s.HostAddress},
	} {
		if strings.ContainsAny(word.value, " \t\n\"'$\\;") || strings.Contains(word.value, "://") {
			file.Report(file.At(word.key), word.key+" must be a bare name", "remove any scheme, spaces, quotes and variables")
		}
	}
}

// validateProviders checks each config under `providers`, and gives its patches their positions.
func (s *Settings) validateProviders() {
	file := s.source
	for _, name := range slices.Sorted(maps.Keys(s.Providers)) {
		file.CheckName(file.At("providers", name), name)
		config := s.Providers[name]
		for i := range config.Patches {
			config.Patches[i].Position = file.At("providers", name, "patches", strconv.Itoa(i))
		}

		if config.Release != "" && config.Version == "" {
			file.Report(file.At("providers", name, "release"), "a release needs its version", "add `version` beside it")
		}
		s.validatePassEnv(name)
		for key, mistake := range config.Mistakes() {
			// These two keys may override only a part of the provider's own, so they are checked after the merge.
			if key != "helm" && key != "generate" {
				file.Report(file.At("providers", name, key), mistake.Message, mistake.Cure)
			}
		}
	}
}

// validatePassEnv checks a provider's pass_env. A wrong entry is not quoted, since it may hold a value.
func (s *Settings) validatePassEnv(name string) {
	file := s.source
	for i, listed := range s.Providers[name].PassEnv {
		at := file.At("providers", name, "pass_env", strconv.Itoa(i))
		switch {
		case !command.IsVariablePattern(listed):
			file.Report(at, fmt.Sprintf("entry %d of providers.%s.pass_env is not a variable's name", i+1, name),
				"write only names, with no $ and no value, like [HOME, AWS_PROFILE]; AWS_* stands for all that start so")
		case slices.Contains([]string{"true", "yes", "on", "all"}, strings.ToLower(listed)):
			file.Report(at, "pass_env is a list of names, and not a switch", `write the names, like [HOME, AWS_*], or ["*"] for all`)
		case command.IsReservedVariable(listed):
			file.Report(at, "pass_env cannot list "+listed+", since a controller has a cluster account and a temporary folder of its own",
				"remove it")
		}
	}
}

// validateResourceNames checks the names that templates and addons get in Tilt.
func (s *Settings) validateResourceNames() {
	file := s.source
	if s.Templates["*"].Path != "" {
		file.Report(file.At("templates", "*", "path"), `templates."*" cannot have a path`, "give the template a name")
	}

	for _, name := range slices.Sorted(maps.Keys(s.AdditionalKustomizations)) {
		file.CheckName(file.At("additional_kustomizations", name), name)
	}
	for i, name := range s.DeployObservability {
		file.CheckName(file.At("deploy_observability", strconv.Itoa(i)), name)
	}
}

func (s *Settings) validateKind() {
	file := s.source
	for i, mapping := range s.Kind.ExtraPortMappings {
		if mapping.ContainerPort == 0 {
			at := file.At("kind", "extra_port_mappings", strconv.Itoa(i))
			file.Report(at, "this port mapping needs a containerPort", "add the node's port")
		}
	}

	for i, mount := range s.Kind.ExtraMounts {
		if mount.HostPath == "" || mount.ContainerPath == "" {
			at := file.At("kind", "extra_mounts", strconv.Itoa(i))
			file.Report(at, "this mount needs a hostPath and a containerPath", "add the missing one")
		}
	}
}

func (s *Settings) canonicalVersion(key string, value *string) {
	if *value == "" {
		return
	}
	canonical, valid := userfile.CanonicalVersion(*value)
	if !valid {
		s.source.Report(s.source.At(key), fmt.Sprintf("%s %q is not a version", key, *value), "write it like v1.12.0")
	}
	*value = canonical
}
