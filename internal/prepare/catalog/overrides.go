package catalog

import (
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/release"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
	"github.com/tilt-prepare/tilt-prepare/provider"
)

// addReleases adds the providers that have a `release`, in place of any other of the same name.
func (c *Catalog) addReleases() {
	for _, name := range slices.Sorted(maps.Keys(c.settings.Providers)) {
		config, replaced := c.settings.Providers[name], c.known[name]
		if config.Release == "" {
			continue
		}
		at := c.settings.Position("providers", name, "release")
		if replaced.Context != "" && replaced.Module == nil {
			c.warn(at, fmt.Sprintf("%s comes from its release, and not from %s", name, replaced.Context),
				"to build it, set `release: \"\"` for it in your own settings")
		}
		components, metadata := release.Of(c.settings, name).Files(config.Version)
		c.known[name] = Definition{
			Name: name, DefinedIn: at, Config: provider.Config{Label: replaced.Config.Label},
			Components: components, Metadata: metadata,
		}
	}
}

// applyOverrides lets each key that is set under `providers` replace the provider's own.
func (c *Catalog) applyOverrides() {
	for _, name := range slices.Sorted(maps.Keys(c.settings.Providers)) {
		override := c.settings.Providers[name]
		definition, known := c.known[name]
		if !known {
			continue
		}
		config := &definition.Config
		// Naming one source of manifests turns the other off.
		if override.KustomizeFolder != "" {
			config.Helm = nil
		} else if override.Helm != nil && override.Helm.Chart != "" {
			config.KustomizeFolder = ""
		}
		if definition.KeyAt == nil {
			definition.KeyAt = map[string]finding.Position{}
		}
		for _, key := range overrideKeys(reflect.ValueOf(config).Elem(), reflect.ValueOf(override)) {
			definition.KeyAt[key] = c.settings.Position("providers", name, key)
		}
		if override.Patches != nil || definition.Context == "" {
			definition.SettingsDir = c.settings.Dir
		}
		for key, mistake := range config.Mistakes() {
			if key == "helm" || key == "generate" {
				c.report(c.settings.Position("providers", name, key), mistake.Message, mistake.Cure)
			}
		}
		c.known[name] = definition
	}
}

// overrideKeys sets in one struct each key that is set in another, and returns those keys. A key that has keys of its
// own keeps the rest of them.
func overrideKeys(into, override reflect.Value) (keys []string) {
	fields, _ := userfile.Fields(into.Type())
	for _, field := range fields {
		own, value := into.FieldByIndex(field.Index), override.FieldByIndex(field.Index)
		switch {
		case value.IsZero():
			continue
		case value.Kind() == reflect.Pointer && value.Elem().Kind() == reflect.Struct && !own.IsNil():
			overrideKeys(own.Elem(), value.Elem())
		default:
			own.Set(value)
		}
		keys = append(keys, field.Key)
	}
	return keys
}
