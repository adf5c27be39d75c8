package kustomize

import (
	stderrors "errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pkg/errors"
	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/inputs"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/redact"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
)

// fileSystem is the disk as one run of kustomize sees it.
type fileSystem struct {
	filesys.FileSystem
	dir string
	// record is the run's own, and joins inputs when it ends, because a run that is given up on keeps writing to it.
	record, inputs *inputs.Recorder
	cutter         *cutter
	notices        noticeFilter
	clonePrefix    string

	ownSchema, wantsOwnSchema bool
	// resources are the files that a kustomization lists as such, and generated those it puts into a ConfigMap or Secret.
	resources, generated map[string]bool
	remotes, chartHomes  []string
	// missing says which listed resources do not exist, and where they are listed.
	missing []error
}

func newFileSystem(request Request, cut, ownSchema bool) *fileSystem {
	return &fileSystem{
		FileSystem:  filesys.MakeFsOnDisk(),
		dir:         request.Dir,
		record:      inputs.NewRecorder(nil),
		inputs:      request.Inputs,
		cutter:      newCutter(cut, request.CheckedSchemas),
		clonePrefix: filepath.Join(userfile.RealPath(os.TempDir()), "kustomize-"),
		ownSchema:   ownSchema,
		resources:   map[string]bool{},
		generated:   map[string]bool{},
	}
}

// recorder returns where a look at a path is recorded. Nothing is kept of the temporary clones of remote bases, for
// which their reference stands, nor of the URLs that kustomize tries as paths, which may hold a password.
func (f *fileSystem) recorder(path string) *inputs.Recorder {
	if len(f.remotes) == 0 {
		return f.record
	}
	real := filepath.Join(userfile.RealPath(filepath.Dir(path)), filepath.Base(path))
	inClone := strings.HasPrefix(real, f.clonePrefix)
	if inClone && !strings.HasPrefix(f.dir, f.clonePrefix) || strings.Contains(path, ":/") {
		return inputs.NewRecorder(nil)
	}
	return f.record
}

func (f *fileSystem) Exists(path string) bool {
	return f.recorder(path).Exists(path)
}

func (f *fileSystem) IsDir(path string) bool {
	_, isDir := f.recorder(path).Stat(path)
	return isDir
}

func (f *fileSystem) CleanedAbs(path string) (filesys.ConfirmedDir, string, error) {
	f.recorder(path).Stat(path)
	return f.FileSystem.CleanedAbs(path)
}

func (f *fileSystem) ReadFile(path string) ([]byte, error) {
	data, err := f.recorder(path).ReadFile(path)
	if err != nil {
		return nil, err
	}
	if slices.Contains(konfig.RecognizedKustomizationFileNames(), filepath.Base(path)) {
		f.inspect(path, data)
		if f.wantsOwnSchema {
			return nil, errors.New("the kustomization brings its own OpenAPI schema")
		}
	}
	real := userfile.RealPath(path)
	if f.resources[real] && f.generated[real] {
		f.cutter.unsafe = true
	}
	return f.cutter.cut(data, f.resources[real]), nil
}

// recordCharts records what helm read behind the file system's back.
func (f *fileSystem) recordCharts(options *krusty.Options) {
	for _, home := range f.chartHomes {
		f.inputs.Tree(home)
		f.inputs.Program(options.PluginConfig.HelmConfig.Command)
	}
}

// explain returns the likely cause of kustomize's nested error, with its cure.
func (f *fileSystem) explain(err error) error {
	said := redact.URLs(err.Error())
	for _, remote := range f.remotes {
		if strings.Contains(err.Error(), remote) {
			return &finding.Finding{
				Message: fmt.Sprintf("kustomize could not load the remote %s: %s", redact.URLs(remote), said),
				Cure:    "check the network, or list a local copy instead",
			}
		}
	}
	if len(f.missing) > 0 {
		return stderrors.Join(f.missing...)
	}
	if _, err := os.Stat(f.dir); err != nil {
		return &finding.Finding{
			Message: fmt.Sprintf("the kustomize folder %s does not exist", f.dir),
			Cure:    "set kustomize_folder to the one that holds kustomization.yaml",
		}
	}
	if strings.Contains(said, "no such file or directory") {
		return &finding.Finding{Message: "kustomize needs a file that is missing: " + said, Cure: generateCure}
	}
	return &finding.Finding{Message: fmt.Sprintf("kustomize failed in %s: %s", f.dir, said)}
}

const generateCure = "if it is generated, run the repo's generator (often `make generate` or `make manifests`)"
