package catalog

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
)

func (c *Catalog) enable() {
	s := c.settings
	names := s.EnableProviders
	if names == nil && c.own != "" {
		names = []string{c.own}
	} else if names == nil && c.known["docker"].BuiltIn {
		names = []string{"docker"}
	}
	if *s.EnableCoreProvider {
		c.enableOne(CoreName, s.Position("enable_core_provider"))
	}
	for i, name := range names {
		name = strings.TrimSpace(name)
		if name != CoreName {
			c.enableOne(name, s.Position("enable_providers", strconv.Itoa(i)))
		}
	}
	c.checkPorts()
	c.warnOfTypos("debug", slices.Sorted(maps.Keys(s.Debug)))
	c.warnOfTypos("extra_args", slices.Sorted(maps.Keys(s.ExtraArgs)))
	c.warnOfTypos("template_dirs", slices.Sorted(maps.Keys(s.TemplateDirs)))
	c.warnOfTypos("providers", slices.Sorted(maps.Keys(s.Providers)))
}

// IsEnabled reports whether a provider is enabled.
func (c *Catalog) IsEnabled(name string) bool {
	return slices.ContainsFunc(c.Enabled, func(d Definition) bool { return d.Name == name })
}

// OwnerOf returns the enabled provider that a path belongs to: the one with the nearest folder around it, or else the
// first that is not Cluster API's, or else the last. It is "" if none is enabled.
func (c *Catalog) OwnerOf(path string) string {
	var nearest Definition
	var fallback string
	for _, d := range c.Enabled {
		if d.Context != "" && files.IsWithin(path, d.Context) && len(d.Context) > len(nearest.Context) {
			nearest = d
		}
		if fallback == "" || isBuiltIn(fallback) {
			fallback = d.Name
		}
	}
	return cmp.Or(nearest.Name, fallback)
}

func (c *Catalog) enableOne(name string, at finding.Position) {
	definition, known := c.known[name]
	switch {
	case c.IsEnabled(name):
	case known:
		c.Enabled = append(c.Enabled, definition)
	case c.incomplete:
	case isBuiltIn(name) && c.Checkout != "":
		c.report(at, fmt.Sprintf("the cluster-api checkout %s has no provider %q", c.Checkout, name),
			"remove it here, or check out a version that has it")
	case name == CoreName:
		c.report(at, "there is no source for the core",
			"set capi_version, add a cluster-api checkout to provider_repos, or set enable_core_provider: false")
	case isBuiltIn(name):
		c.report(at, fmt.Sprintf("the provider %q is Cluster API's", name),
			"add a cluster-api checkout to provider_repos or, if it is released, set capi_version")
	default:
		c.report(at, fmt.Sprintf("the provider %q is unknown: no repo in provider_repos defines it", name),
			userfile.Suggest(name, slices.Sorted(maps.Keys(c.known))))
	}
}

// warnOfTypos warns of settings under a name that no provider has. It is silent about one that is merely not enabled.
func (c *Catalog) warnOfTypos(key string, names []string) {
	var enabled []string
	for _, definition := range c.Enabled {
		enabled = append(enabled, definition.Name)
	}
	for _, name := range names {
		if _, known := c.known[name]; known || isBuiltIn(name) || c.incomplete {
			continue
		}
		message := fmt.Sprintf("%s.%s is ignored, since no provider has that name", key, name)
		c.warn(c.settings.Position(key, name), message, userfile.Suggest(name, enabled))
	}
}

func (c *Catalog) checkPorts() {
	users := map[int]string{}
	for _, definition := range c.Enabled {
		debug := c.settings.Debug[definition.Name]
		holds := debug.Continue != nil && !*debug.Continue
		for _, ignored := range []struct {
			key, text string
			isSet     bool
		}{{"continue", "continue: false", holds}, {"all_packages", "all_packages", debug.AllPackages}} {
			if ignored.isSet && debug.Port == 0 {
				at := c.settings.Position("debug", definition.Name, ignored.key)
				c.warn(at, "`"+ignored.text+"` has no effect without a debugger", "set `port` beside it")
			}
		}
		for _, use := range []struct {
			key  string
			port int
		}{{"port", debug.Port}, {"profiler_port", debug.ProfilerPort}, {"metrics_port", debug.MetricsPort}} {
			user := fmt.Sprintf("debug.%s.%s", definition.Name, use.key)
			if first, taken := users[use.port]; taken && use.port != 0 {
				message := fmt.Sprintf("%s and %s are both %d", first, user, use.port)
				c.report(c.settings.Position("debug", definition.Name, use.key), message, "give each its own port")
			}
			users[use.port] = user
		}
	}
}
