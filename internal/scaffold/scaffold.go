package scaffold

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/prepare/cache"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/catalog"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
	"github.com/tilt-prepare/tilt-prepare/internal/tilt"
	"github.com/tilt-prepare/tilt-prepare/provider"
	"github.com/tilt-prepare/tilt-prepare/settings"
)

// Options say what goes into the starter settings.
type Options struct {
	Dir string
	// Cluster is the management cluster, or "" for the default.
	Cluster         string
	Run             provider.RunMode
	AllowedContexts []string
}

// FindSettings returns a folder's settings file, or "". Committed defaults count as one, since starter settings would
// replace the lists that the repo's maintainers have chosen.
func FindSettings(dir string) string {
	own, _ := userfile.Find(dir, settings.FileBase)
	defaults, _ := userfile.Find(dir, settings.DefaultsFileBase)
	return cmp.Or(own, defaults)
}

// Init writes those of the provider file, the settings and the Tiltfile that are missing.
func Init(ctx context.Context, options Options, log io.Writer) error {
	dir, settingsFile := options.Dir, FindSettings(options.Dir)
	entries, err := writeProviderFile(ctx, dir, log)
	// A folder with settings and no manifests only gathers providers from other repos.
	onlyGathers := settingsFile != "" && errors.Is(err, ErrNoManifests)
	if err != nil && !onlyGathers {
		return err
	}

	if settingsFile != "" {
		fmt.Fprintf(log, "Kept %s\n", filepath.Base(settingsFile))
	} else {
		path := filepath.Join(dir, settings.FileBase+".yaml")
		if err := create(path, settingsText(ctx, options, entries), files.Private, log); err != nil {
			return err
		}
	}

	if err := writeTiltfile(dir, log); err != nil {
		return err
	}
	fmt.Fprintln(log, "Next: keep the settings out of git, since they will hold credentials, and run `tilt-prepare up`.")
	return nil
}

// writeProviderFile returns the repo's providers, and writes their file if they are guessed. A cluster-api checkout has
// none, since its providers are built in.
func writeProviderFile(ctx context.Context, dir string, log io.Writer) ([]provider.Entry, error) {
	path, _ := userfile.Find(dir, provider.FileBase)
	if path == "" && catalog.IsCheckout(dir, cache.NewRecorder(nil)) {
		return nil, nil
	}

	// A file with a placeholder for the name and the image would outlast the failure.
	found, err := findProviders(ctx, dir)
	err = cmp.Or(err, found.unread)
	if err != nil {
		return nil, err
	}

	path = cmp.Or(path, filepath.Join(dir, provider.FileBase+".yaml"))
	if !found.areGuessed {
		fmt.Fprintf(log, "Kept %s\n", filepath.Base(path))
		return found.entries, nil
	}
	return found.entries, create(path, providerFileText(found.entries), files.Public, log)
}

func writeTiltfile(dir string, log io.Writer) error {
	path, text := filepath.Join(dir, "Tiltfile"), tilt.Loader{Binary: binaryName(log)}.Tiltfile()
	if existing, err := os.ReadFile(path); err == nil && !tilt.LoadsOurs(existing) {
		fmt.Fprintf(log, "`tilt-prepare up` does not use the repo's Tiltfile. For `tilt up` to do the same, "+
			"replace the content of your Tiltfile with:\n\n%s\n", text)
	}
	return create(path, text, files.Public, log)
}

// binaryName returns what the Tiltfile calls this program: its bare name if the PATH has it, so that the Tiltfile can
// be committed.
func binaryName(log io.Writer) string {
	const name = "tilt-prepare"
	own, err := os.Executable()
	if _, notFound := exec.LookPath(name); notFound == nil || err != nil {
		return name
	}
	fmt.Fprintln(log, name, "is not on the PATH, so the Tiltfile names its path; change that before you commit it.")
	return own
}

// create writes a file, unless it is there.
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
