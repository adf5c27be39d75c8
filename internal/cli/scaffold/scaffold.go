// Package scaffold sets a provider's repo up for Tilt. It overwrites nothing.
package scaffold

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/prepare/gomod"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/inputs"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/tilt"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
	"github.com/tilt-prepare/tilt-prepare/provider"
	"github.com/tilt-prepare/tilt-prepare/settings"
)

// Options say what goes into the starter settings.
type Options struct {
	Dir             string
	Run             provider.RunMode
	AllowedContexts []string
}

// Init writes those of the provider file, the settings and the Tiltfile that are missing.
func Init(ctx context.Context, options Options, log io.Writer) error {
	dir := options.Dir
	providerFile, _ := userfile.Find(dir, provider.FileBase)
	if providerFile == "" {
		providerFile = filepath.Join(dir, provider.FileBase+".yaml")
		text, err := guessProviderFile(ctx, dir, log)
		if err == nil {
			err = create(providerFile, text, files.Public, log)
		}
		if err != nil {
			return err
		}
	} else {
		fmt.Fprintf(log, "Kept %s\n", filepath.Base(providerFile))
	}
	file, err := provider.Load(providerFile)
	if err != nil {
		return err
	}
	if len(file.Entries) == 0 {
		return errors.Errorf("%s defines no provider; fill it in, or delete it and run init again", providerFile)
	}
	settingsFile, _ := userfile.Find(dir, settings.FileBase)
	if settingsFile == "" {
		settingsFile = filepath.Join(dir, settings.FileBase+".yaml")
	}
	if err := create(settingsFile, starterSettings(options, file.Entries[0].Name), files.Private, log); err != nil {
		return err
	}
	tiltfile := filepath.Join(dir, "Tiltfile")
	text := tilt.Loader{Binary: binaryName(log)}.Tiltfile()
	if existing, err := os.ReadFile(tiltfile); err == nil && !strings.Contains(string(existing), "tilt_prepare") {
		fmt.Fprintf(log, "To switch over, replace the content of your Tiltfile with:\n\n%s\n", text)
	}
	if err := create(tiltfile, text, files.Public, log); err != nil {
		return err
	}
	fmt.Fprintln(log, "Next: keep tilt-settings.yaml out of git, since it will hold credentials, and run `tilt-prepare cluster up` and `tilt up`.")
	return nil
}

// quote returns a string, or a list of them, as YAML.
func quote(value any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // Strings and lists of them always encode.
	return strings.TrimSpace(text.String())
}

// binaryName returns what the Tiltfile calls this program: its bare name if the PATH has it, so that the Tiltfile can
// be committed.
func binaryName(log io.Writer) string {
	const name = "tilt-prepare"
	own, err := os.Executable()
	if _, notFound := exec.LookPath(name); notFound == nil || err != nil {
		return name
	}
	fmt.Fprintf(log, "%s is not on the PATH, so the Tiltfile names this binary's path; change that before you commit it.\n", name)
	return own
}

func starterSettings(options Options, name string) string {
	lines := []string{"enable_providers:", "- " + quote(name)}
	if release := gomod.ClusterAPIRelease(options.Dir, inputs.NewRecorder(nil)); release != "" {
		lines = append(lines, "# To create workload clusters with kubeadm:", "# - kubeadm-bootstrap", "# - kubeadm-control-plane", "",
			"# The core comes from the Cluster API release in go.mod, unless you name another.", "# capi_version: "+release)
	} else {
		lines = append(lines, "", "# go.mod names no Cluster API release. To run the core, remove this line and set capi_version.", "enable_core_provider: false")
	}
	lines = append(lines, "", "# pod, or host to run the controller on this machine.", "run: "+string(options.Run))
	if len(options.AllowedContexts) > 0 {
		lines = append(lines, "allowed_contexts: "+quote(options.AllowedContexts))
	}
	lines = append(lines, "", "# For `tilt-prepare cluster up`. With a registry, Tilt does not need kind's own CLI.", "kind:", "  registry_port: 5001")
	lines = append(lines, "", "# debug:", "#   "+name+":", "#     port: 30000", "# kustomize_substitutions:", "#   VARIABLE: value")
	return strings.Join(lines, "\n") + "\n"
}

func create(path, text string, mode os.FileMode, log io.Writer) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if errors.Is(err, os.ErrExist) {
		fmt.Fprintf(log, "Kept %s\n", filepath.Base(path))
		return nil
	}
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := file.WriteString(text); err != nil {
		_ = os.Remove(path) // Half a file would be kept by the next run.
		return err
	}
	fmt.Fprintf(log, "Wrote %s\n", filepath.Base(path))
	return file.Close()
}
