package inspect

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/tilt-prepare/tilt-prepare/internal/build/compile"
	"github.com/tilt-prepare/tilt-prepare/internal/credentials"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest/workload"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/cache"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/redact"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
	"github.com/tilt-prepare/tilt-prepare/plan"
	"github.com/tilt-prepare/tilt-prepare/provider"
	"github.com/tilt-prepare/tilt-prepare/settings"
)

// Explanation describes one provider.
type Explanation struct {
	Name      string `json:"name"`
	DefinedIn string `json:"defined_in"`
	provider.Classification
	Version string `json:"version,omitempty"`
	Error   string `json:"error,omitempty"`
	RunsIn  string `json:"runs_in,omitempty"`
	Build   string `json:"build,omitempty"`
	// Arguments are the container's. On the host, HostArguments are those of the last start.
	Arguments     []string `json:"arguments,omitempty"`
	HostArguments []string `json:"host_arguments,omitempty"`
	// A change to one of ManifestInputs prepares it again, and a change to one of BuildInputs builds it again.
	ManifestInputs []string `json:"manifest_inputs,omitempty"`
	BuildInputs    []string `json:"build_inputs,omitempty"`
	LastRebuilt    string   `json:"last_rebuilt,omitempty"`
	// Settings are the keys that apply to it, and Variables those that it uses.
	Settings  []Origin `json:"settings,omitempty"`
	Variables []Origin `json:"variables,omitempty"`
}

// ExplainProvider explains a provider, with its secrets masked. The settings may be nil.
func ExplainProvider(p *plan.Plan, s *settings.Settings, current *plan.Provider, secrets *redact.Secrets) (Explanation, error) {
	dir := workdir.Dir(p.Dir)
	e := Explanation{
		Name: current.Name, DefinedIn: current.DefinedIn, Classification: current.Classification, Version: current.Version,
		Error: current.Error, ManifestInputs: current.Inputs,
	}
	if s != nil {
		e.Settings, e.Variables = settingsOf(s, current.Name), variablesOf(s, current.Variables)
	}
	if current.Build != nil {
		e.Build, e.BuildInputs = buildCommand(current, secrets), compile.Inputs(dir, current)
	}

	// The rest comes from the rendered manifests, which a provider that failed does not have.
	if current.Error != "" {
		return e, nil
	}
	e.LastRebuilt = cache.LastReason(dir, current.Name)
	if current.Controller == nil {
		return e, nil
	}
	err := e.addController(dir, current, secrets)
	return e, err
}

// buildCommand returns the command that builds a provider, with its secrets masked.
func buildCommand(current *plan.Provider, secrets *redact.Secrets) string {
	words := slices.Concat([]string{"go", "build"}, compile.Flags(current), []string{current.Build.Main})
	for i, word := range words {
		// This comes first, since quoting may change how a credential is spelt.
		if flags, isLinkers := strings.CutPrefix(word, "-ldflags="); isLinkers {
			words[i] = "-ldflags=" + secrets.Hide(flags)
		}
	}
	return shellquote.Join(words...)
}

// addController says where a provider's controller runs, and with which arguments.
func (e *Explanation) addController(dir workdir.Dir, current *plan.Provider, secrets *redact.Secrets) error {
	planned := current.Controller
	objects, err := manifest.ReadFilesWithoutCRDs(current.Files...)
	if err != nil {
		return err
	}
	controller, err := workload.Read(objects, planned.Kind, planned.Name, planned.Container)
	if err != nil {
		return err
	}

	// An argument may repeat a value of one of the provider's Secrets.
	credentials.AddObjects(secrets, objects)
	e.Arguments = secrets.HideArgs(controller.Args)

	e.RunsIn = fmt.Sprintf("%s %s/%s, container %s", planned.Kind, planned.Namespace, planned.Name, planned.Container)
	if current.OnHost() {
		e.RunsIn = "the host, in place of " + e.RunsIn
		files.ReadJSON(dir.HostArguments(current.Name), &e.HostArguments)
	}
	return nil
}

func (e Explanation) String() string {
	var text strings.Builder
	section := func(title string, lines ...string) {
		if body := strings.Join(lines, "\n"); body != "" {
			fmt.Fprintf(&text, "%-19s%s\n", title+":", strings.ReplaceAll(body, "\n", "\n"+strings.Repeat(" ", 19)))
		}
	}
	section("Provider", e.Name)
	section("Defined in", e.DefinedIn)
	if e.Type != "" {
		section("Type", fmt.Sprintf("%s, by the %s rule: %s", e.Type, e.Rule, e.Reason))
	}
	if e.ClusterctlLabel != "" {
		section("In the inventory", e.ClusterctlLabel+" "+e.Version)
	}
	section("Error", e.Error)
	section("Settings", lines(e.Settings)...)
	section("Variables", lines(e.Variables)...)
	section("Runs in", e.RunsIn)
	section("Built with", e.Build)
	section("Arguments", e.Arguments...)
	section("Last started with", e.HostArguments...)
	section("Last rebuilt", e.LastRebuilt)
	section("Build watches", e.BuildInputs...)
	// Many watched files do not exist yet. Only the JSON lists those.
	section("Manifests watch", slices.DeleteFunc(slices.Clone(e.ManifestInputs), func(path string) bool {
		_, err := os.Stat(path)
		return err != nil
	})...)
	return text.String()
}
