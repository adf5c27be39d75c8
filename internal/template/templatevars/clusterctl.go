package templatevars

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
	"github.com/tilt-prepare/tilt-prepare/plan"
	"github.com/tilt-prepare/tilt-prepare/settings"
)

// configVariable names clusterctl's config file, as clusterctl's --config does. If it is set and empty, none is read.
const configVariable = "TILT_PREPARE_CLUSTERCTL_VARIABLES"

// Clusterctl is what clusterctl's config file gives for some variables. Upstream's buttons run clusterctl, so
// templates get the file's values there, and providers' manifests do not.
type Clusterctl struct {
	// Path is the file, or "" if there is none or nothing was asked of it.
	Path      string
	Variables map[string]string
	// Err holds the mistakes that keep the file from giving those variables.
	Err error
}

// CheckClusterctl returns the config file that some templates read, or "", and a warning of its first mistake.
func CheckClusterctl(s *settings.Settings, templates []plan.Template) (path string, warnings []*finding.Finding) {
	var all plan.Template
	for _, t := range templates {
		all.Variables = append(all.Variables, t.Variables...)
	}

	config := New(all, s, nil).Clusterctl
	if mistake := new(finding.Finding); errors.As(config.Err, &mistake) {
		warnings = append(warnings, mistake)
	}
	return config.Path, warnings
}

// readClusterctl looks up some variables in the config file.
func readClusterctl(s *settings.Settings, names []string) Clusterctl {
	// These two keys configure clusterctl itself. So does cert-manager, which no variable can be called.
	names = slices.DeleteFunc(names, func(name string) bool {
		return strings.EqualFold(name, "providers") || strings.EqualFold(name, "images")
	})
	if len(names) == 0 {
		return Clusterctl{}
	}
	path := findClusterctl(s)
	if path == "" {
		return Clusterctl{}
	}

	file, err := userfile.Read(path)
	if mistake := new(finding.Finding); err != nil && !errors.As(err, &mistake) {
		fix := "make it a file that you can read, or set " + configVariable + " to another, or to nothing"
		err = &finding.Finding{Message: "clusterctl's config file cannot be read: " + err.Error(), Cure: fix}
	}
	if err != nil {
		return Clusterctl{Path: path, Err: err}
	}

	slices.Sort(names)
	variables := file.Pick(slices.Compact(names))
	return Clusterctl{Path: path, Variables: variables, Err: file.Err()}
}

// findClusterctl returns the one config file that clusterctl would read, or "".
func findClusterctl(s *settings.Settings) string {
	if named, isSet := s.Variable(configVariable); named != "" {
		return userfile.ResolvePath(s.Dir, named)
	} else if isSet {
		return ""
	}

	// Unlike os.UserConfigDir, clusterctl heeds XDG_CONFIG_HOME on macOS too.
	home, _ := s.Variable("HOME")
	config, _ := s.Variable("XDG_CONFIG_HOME")
	config = userfile.ResolvePath("", config)
	if !filepath.IsAbs(config) {
		config = filepath.Join(home, ".config")
		if runtime.GOOS == "darwin" {
			config = filepath.Join(home, "Library", "Application Support")
		}
	}

	for _, dir := range []string{filepath.Join(config, "cluster-api"), filepath.Join(home, ".cluster-api")} {
		for _, name := range []string{"clusterctl.json", "clusterctl.yaml", "clusterctl.yml"} {
			path := filepath.Join(dir, name)
			if _, err := os.Stat(path); err == nil && filepath.IsAbs(path) {
				return path
			}
		}
	}
	return ""
}
