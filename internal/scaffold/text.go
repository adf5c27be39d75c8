package scaffold

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/cache"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/catalog"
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
		for _, key := range [][2]string{
			{"context", config.Context}, {"kustomize_folder", config.KustomizeFolder}, {"image", config.Image},
			{"label", config.Label},
		} {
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

// providersText returns the settings that say what to run, and the name of the first provider. There are no entries in
// a cluster-api checkout.
func providersText(ctx context.Context, dir string, entries []provider.Entry) (lines []string, first string) {
	if len(entries) == 0 {
		return []string{
			"# The core and docker run, from this checkout, unless you list others.",
			"# enable_providers: [docker, kubeadm-bootstrap, kubeadm-control-plane]",
		}, catalog.CoreName
	}

	guess := guessSettings(ctx, dir, entries)
	lines = []string{"enable_providers:"}
	for _, name := range guess.Enable {
		lines = append(lines, "- "+quote(name))
	}

	switch {
	case prepare.IsPlainOperator(dir), catalog.IsCheckout(dir, cache.NewRecorder(nil)):
	case guess.NoCore:
		lines = append(lines, "", "# go.mod names no Cluster API release. To run the core, remove this line and set capi_version.",
			"enable_core_provider: false")
	default:
		lines = append(lines, "", "# The core is the Cluster API in go.mod, unless you name another version.", "# capi_version: VERSION")
	}
	return lines, guess.Enable[0]
}

// settingsText returns the starter settings.
func settingsText(ctx context.Context, options Options, entries []provider.Entry) string {
	var text strings.Builder
	add := func(lines ...string) { text.WriteString(strings.Join(lines, "\n") + "\n") }
	providers, first := providersText(ctx, options.Dir, entries)
	add(providers...)

	// The default is only shown, since `run: pod` draws a warning on the embedded cluster.
	run := "run: host"
	if options.Run != provider.RunHost {
		run = "# " + run
	}
	if options.Cluster == settings.ClusterEmbedded {
		add("", "# embedded needs no container engine, and runs controllers on this machine. kind can also run pods.",
			"management_cluster: embedded")
	} else {
		add("", "# To run the controller on this machine, and not in a pod:", run,
			"", "# A local registry gets only the layers that have changed, and so is faster than loading each image into kind.",
			"kind:", fmt.Sprint("  registry_port: ", freeRegistryPort()))
	}

	if len(options.AllowedContexts) > 0 {
		add("", "allowed_contexts: "+quote(options.AllowedContexts))
	}
	if lines := generateOffer(options.Dir, entries); len(lines) > 0 {
		add("", "# To run the repo's generators when an API type or a marker changes:", "# providers:")
		add(lines...)
	}
	add("", "# debug:", "#   "+first+":", "#     port: 30000", "# kustomize_substitutions:", "#   VARIABLE: value")
	return text.String()
}

// freeRegistryPort returns a port that is free now. A Mac's AirPlay has 5000, the registry of kind's own guide 5001, and
// that of ctlptl's 5005.
func freeRegistryPort() int {
	const first = 5010
	for port := first; port < first+100; port++ {
		if !loop.IsPortTaken("tcp", "127.0.0.1", port) {
			return port
		}
	}
	return first
}
