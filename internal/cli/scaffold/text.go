package scaffold

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/tilt-prepare/tilt-prepare/provider"
	"github.com/tilt-prepare/tilt-prepare/settings"
)

// quote returns a string, or a list of them, as YAML.
func quote(value any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // Strings and lists of them always encode.
	return strings.TrimSpace(text.String())
}

// providerFileText returns a provider file with guessed entries.
func providerFileText(entries []provider.Entry) string {
	var text strings.Builder
	for _, entry := range entries {
		config := entry.Config
		lines := []string{"name: " + quote(entry.Name), "config:"}
		if config.Helm != nil {
			lines = append(lines, "  helm:", "    chart: "+quote(config.Helm.Chart))
		}
		for _, key := range [][2]string{{"context", config.Context}, {"image", config.Image}, {"label", config.Label}} {
			if key[1] != "" {
				lines = append(lines, "  "+key[0]+": "+quote(key[1]))
			}
		}
		if len(entries) == 1 {
			return strings.Join(lines, "\n") + "\n"
		}
		text.WriteString("- " + strings.Join(lines, "\n  ") + "\n")
	}
	return text.String()
}

// settingsText returns the starter settings.
func settingsText(ctx context.Context, options Options, entries []provider.Entry) string {
	guess := guessSettings(ctx, options.Dir, entries)
	var text strings.Builder
	add := func(lines ...string) { text.WriteString(strings.Join(lines, "\n") + "\n") }
	add("enable_providers:")
	for _, name := range guess.Enable {
		add("- " + quote(name))
	}
	if guess.NoCore {
		add("", "# go.mod names no Cluster API release. To run the core, remove this line and set capi_version.",
			"enable_core_provider: false")
	} else {
		add("", "# The core is the Cluster API in go.mod, unless you name another version.",
			"# capi_version: VERSION")
	}
	if options.Cluster == settings.ClusterEmbedded {
		add("", "# embedded needs no container engine, and runs controllers on this machine. kind can also run pods.",
			"management_cluster: embedded")
	} else {
		add("", "# pod, or host to run the controller on this machine.", "run: "+string(options.Run),
			"", "# For the kind cluster. With a registry, Tilt does not need kind's own CLI.", "kind:", "  registry_port: 5001")
	}
	if len(options.AllowedContexts) > 0 {
		add("", "allowed_contexts: "+quote(options.AllowedContexts))
	}
	if lines := generateOffer(options.Dir, entries); len(lines) > 0 {
		add("", "# To run the repo's generators when an API type or a marker changes:", "# providers:")
		add(lines...)
	}
	add("", "# debug:", "#   "+entries[0].Name+":", "#     port: 30000", "# kustomize_substitutions:", "#   VARIABLE: value")
	return text.String()
}
