package tilt

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
)

// Loader describes a Tiltfile that asks the binary for its Starlark, and calls that.
type Loader struct {
	Binary string
	// Dir is the working directory, or "" for the Tiltfile's folder.
	Dir string
	// SettingsFile is "" for the one that is found there.
	SettingsFile string
}

// LoadsOurs reports whether a Tiltfile names the function that declares a plan, outside a comment.
func LoadsOurs(tiltfile []byte) bool {
	return regexp.MustCompile(`(?m)^[^#\n]*\btilt_prepare["'(]`).Match(tiltfile)
}

const loaderFormat = `# Runs tilt-prepare, which refuses any kube context that is neither local nor allowed.
allow_k8s_contexts(k8s_context())
binary = os.getenv("TILT_PREPARE", %s)
load_dynamic(str(local([binary, "tiltfile"]%s, quiet = True, echo_off = True)).strip())["tilt_prepare"](binary%s%[2]s)
`

// Tiltfile returns the Tiltfile's text. Starlark reads the strings that Go quotes.
func (l Loader) Tiltfile() string {
	argument := func(name, value string) string {
		if value == "" {
			return ""
		}
		return fmt.Sprintf(", %s = %q", name, value)
	}
	dir, settingsFile := argument("dir", l.Dir), argument("settings_file", l.SettingsFile)
	return fmt.Sprintf(loaderFormat, strconv.Quote(l.Binary), dir, settingsFile)
}

// UserDeploys reports whether the user's own Starlark in a working directory deploys objects, which no plan lists.
func UserDeploys(dir string) bool {
	deploys := regexp.MustCompile(`(?m)^[^#\n]*\b(k8s_yaml|k8s_custom_deploy|helm_resource|helm_remote)\(`).Match
	if tiltfile := files.ReadOrEmpty(filepath.Join(dir, "Tiltfile")); LoadsOurs(tiltfile) && deploys(tiltfile) {
		return true
	}

	included, _ := fs.Glob(os.DirFS(dir), "tilt.d/[^.]*[^~]") // Only a malformed pattern fails.
	return slices.ContainsFunc(included, func(name string) bool {
		code, _ := os.ReadFile(filepath.Join(dir, name)) // Tilt reports a file that cannot be read.
		return deploys(code)
	})
}
