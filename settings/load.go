package settings

import (
	"cmp"
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
)

// FileBase is the name of a settings file without its ending, which is .yaml, .yml or .json.
const FileBase = "tilt-settings"

// Loader reads settings. Its zero value takes variables and defaults from the process's environment.
type Loader struct {
	// LookupEnv, if it is set, stands in for the process's environment.
	LookupEnv func(name string) (value string, found bool)
}

// Load reads a settings file and fills in the defaults. The error holds every mistake in the file as a
// *finding.Finding. If the file could be parsed at all, the settings are returned with it.
func Load(path string) (*Settings, error) { return Loader{}.Load(path) }

// LoadDir reads the settings file in dir. If there is none, it returns the defaults.
func LoadDir(dir string) (*Settings, error) { return Loader{}.LoadDir(dir) }

// Load is the function Load with the loader's environment.
func (l Loader) Load(path string) (*Settings, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	source, err := userfile.Read(path)
	if errors.Is(err, fs.ErrNotExist) {
		const cure = "correct the path, or write one with `tilt-prepare init`"
		return nil, finding.New(finding.Position{File: path}, "there is no such settings file", cure)
	}
	if err != nil {
		return nil, err
	}
	return l.decode(source, filepath.Dir(path))
}

// LoadDir is the function LoadDir with the loader's environment.
func (l Loader) LoadDir(dir string) (s *Settings, err error) {
	if dir, err = filepath.Abs(dir); err != nil {
		return nil, err
	}
	path, warnings := userfile.Find(dir, FileBase)
	if path == "" {
		s = &Settings{Dir: userfile.RealPath(dir), loader: l}
		s.setDefaults()
	} else if s, err = l.Load(path); s == nil {
		return nil, err
	}
	s.setWarnings(append(warnings, s.Findings...))
	return s, err
}

// Complete checks settings that were built in code, as Load would check a file, and returns a copy with the defaults
// filled in. Its findings have no position.
func (l Loader) Complete(s *Settings) (*Settings, error) {
	dir, err := filepath.Abs(s.Dir)
	if err != nil {
		return nil, err
	}
	data, err := json.Marshal(s)
	if err != nil {
		return nil, err
	}
	source, err := userfile.ParseValue(data)
	if err != nil {
		return nil, err
	}
	return l.decode(source, dir)
}

func (l Loader) decode(source *userfile.File, dir string) (*Settings, error) {
	s := &Settings{Path: source.Path, Dir: userfile.RealPath(dir), source: source, loader: l}
	source.Decode(s)
	s.validate()
	s.setDefaults()
	s.setWarnings(source.Warnings)
	return s, source.Err()
}

func (l Loader) lookupEnv(name string) (string, bool) {
	if l.LookupEnv == nil {
		return os.LookupEnv(name)
	}
	return l.LookupEnv(name)
}

func (s *Settings) setWarnings(warnings []*finding.Finding) {
	s.Findings, s.Warnings = warnings, finding.Texts(warnings)
}

// Position returns the place of the value at a path of keys and list indexes, or of its nearest parent. It is empty
// for settings that came from no file.
func (s *Settings) Position(keys ...string) finding.Position {
	return s.source.At(keys...)
}

// Where returns Position as text, to start a message with.
func (s *Settings) Where(keys ...string) string {
	return cmp.Or(s.Position(keys...).String(), filepath.Join(s.Dir, FileBase+".yaml")+" (missing)")
}

// Variable returns the value of ${name}: from kustomize_substitutions, else from the environment.
func (s *Settings) Variable(name string) (string, bool) {
	if value, found := s.KustomizeSubstitutions[name]; found {
		return value, true
	}
	return s.loader.lookupEnv(name)
}
