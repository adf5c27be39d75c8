package kustomize

import (
	"cmp"
	stderrors "errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pkg/errors"
	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/cache"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/redact"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
)

// fileSystem is the disk as one run of kustomize sees it.
type fileSystem struct {
	filesys.FileSystem
	Request
	// record is the run's own, and joins Inputs when it ends, because a run that is given up on keeps writing to it.
	record      *cache.Recorder
	cutter      *cutter
	notices     noticeFilter
	clonePrefix string

	ownSchema, wantsOwnSchema bool
	// roles says what the kustomizations list each file as, by its real path.
	roles      map[string]role
	remotes    []remote
	chartHomes []string
	// mistakes are the listed files that are missing or were refused. kustomize would bury them in errors of its own.
	mistakes []error
}

// role is a set of the uses that kustomizations make of a file.
type role int

const (
	resource role = 1 << iota
	patch
	// instruction is any file that tells kustomize what to change.
	instruction
	// generated is a file whose bytes go into a ConfigMap or a Secret.
	generated
)

func newFileSystem(request Request, cut, ownSchema bool) *fileSystem {
	return &fileSystem{
		FileSystem:  filesys.MakeFsOnDisk(),
		Request:     request,
		record:      cache.NewRecorder(nil),
		cutter:      newCutter(cut, request.CheckedSchemas),
		clonePrefix: filepath.Join(userfile.RealPath(os.TempDir()), "kustomize-"),
		ownSchema:   ownSchema,
		roles:       map[string]role{},
	}
}

// recorder returns where a look at a path is recorded. Nothing is kept of the temporary clones of remote bases, for
// which their reference stands, nor of the URLs that kustomize tries as paths, which may hold a password.
func (f *fileSystem) recorder(path string) *cache.Recorder {
	if len(f.remotes) == 0 {
		return f.record
	}
	real := filepath.Join(userfile.RealPath(filepath.Dir(path)), filepath.Base(path))
	inClone := strings.HasPrefix(real, f.clonePrefix)
	isCloned := inClone && !strings.HasPrefix(f.Dir, f.clonePrefix)
	if isCloned || strings.Contains(path, ":/") {
		return cache.NewRecorder(nil)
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
	role := f.roles[userfile.RealPath(path)]
	isKustomization := slices.Contains(konfig.RecognizedKustomizationFileNames(), filepath.Base(path))
	if isKustomization {
		role |= instruction
	}
	data, err := f.read(path, role)
	if err == nil {
		data, err = f.cutWithinLimits(path, data, role)
	}
	if err == nil && isKustomization {
		err = f.inspect(path, data)
	}
	if errors.As(err, new(*finding.Finding)) {
		f.mistakes = append(f.mistakes, err)
	}
	return data, err
}

// read returns a file that is not too large. What kustomize will parse is brought into the form that it reads whole.
func (f *fileSystem) read(path string, role role) ([]byte, error) {
	data, err := f.recorder(path).ReadFile(path, userfile.MaxManifest)
	if err != nil || role == 0 || role&generated != 0 {
		return data, err
	}
	data, err = userfile.Text(path, data)
	if err != nil {
		return nil, err
	}
	if role&(resource|patch) != 0 && !manifest.IsPlainStream(data) {
		return manifest.ForKustomize(path, data)
	}
	return data, nil
}

// cutWithinLimits hides a file's CRD schemas, and refuses a file that is over a limit. It parses only what is left,
// which is little. The cutter checks the schemas.
func (f *fileSystem) cutWithinLimits(path string, data []byte, role role) ([]byte, error) {
	if role == generated {
		return f.cutter.cut(data, false), nil
	}
	if err := userfile.CheckValues(path, data); err != nil {
		return nil, err
	}

	rest := f.cutter.cut(data, role&resource != 0 && role&generated == 0)
	if err := userfile.CheckLimits(path, rest); err != nil {
		return nil, cmp.Or(userfile.CheckLimits(path, data), err) // The whole file has the right line numbers.
	}
	return rest, nil
}

// recordCharts records what helm read behind the file system's back.
func (f *fileSystem) recordCharts(options *krusty.Options) {
	for _, home := range f.chartHomes {
		f.Inputs.Tree(home)
		f.Inputs.Program(options.PluginConfig.HelmConfig.Command)
	}
}

// explain returns the likely cause of kustomize's nested error, with its fix.
func (f *fileSystem) explain(err error) error {
	said := redact.URLs(err.Error())
	for _, remote := range f.remotes {
		if strings.Contains(err.Error(), remote.address) {
			return &finding.Finding{
				Message: fmt.Sprintf("kustomize could not load the remote %s: %s", redact.URLs(remote.address), said),
				Cure:    "check the network, or list a local copy instead",
			}
		}
	}
	if len(f.mistakes) > 0 {
		return stderrors.Join(f.mistakes...)
	}
	if mistake := f.syntaxMistake(); mistake != nil {
		return mistake
	}
	isThere := func(name string) bool { return f.Inputs.Exists(filepath.Join(f.Dir, name)) }
	if !slices.ContainsFunc(konfig.RecognizedKustomizationFileNames(), isThere) {
		problem := "has no kustomization.yaml"
		if !f.Inputs.Exists(f.Dir) {
			problem = "does not exist"
		}
		fix := fmt.Sprintf("set %s to the one that holds kustomization.yaml", cmp.Or(f.Key, "kustomize_folder"))
		return finding.New(f.Position, fmt.Sprintf("the kustomize folder %s %s", f.Dir, problem), fix)
	}
	if strings.Contains(said, "no such file or directory") {
		return &finding.Finding{Message: "kustomize needs a file that is missing: " + said, Cure: generateFix}
	}
	return &finding.Finding{Message: fmt.Sprintf("kustomize failed in %s: %s", f.Dir, said)}
}

// syntaxMistake returns the first resource or patch that is not YAML. kustomize counts lines from a document's start.
func (f *fileSystem) syntaxMistake() error {
	for _, path := range slices.Sorted(maps.Keys(f.roles)) {
		if f.roles[path]&(resource|patch) == 0 {
			continue
		}
		if text, err := userfile.ReadText(path, userfile.MaxManifest); err == nil {
			if _, err := userfile.Stream(path, text); err != nil {
				return err
			}
		}
	}
	return nil
}
