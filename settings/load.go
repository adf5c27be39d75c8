package settings

import (
	"io/fs"
	"os"
	"path/filepath"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
)

// FileBase is the name of a settings file without its ending, which is .yaml, .yml or .json.
const FileBase = "tilt-settings"

// Load reads a settings file and fills in the defaults. The error lists every mistake in the file, each with its
// line; if the file could be parsed at all, the settings are returned with it.
func Load(path string) (*Settings, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	source, err := userfile.Read(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errors.Errorf("%s: there is no such settings file; correct the path, or write one with `tilt-prepare init`", path)
	}
	if err != nil {
		return nil, err
	}
	s := &Settings{Path: path, Dir: userfile.RealPath(filepath.Dir(path)), source: source}
	source.Decode(s)
	s.validate()
	s.setDefaults()
	s.Warnings = source.Warnings
	return s, source.Err()
}

// LoadDir reads the settings file in dir. If there is none, it returns the defaults.
func LoadDir(dir string) (*Settings, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	path, warnings := userfile.Find(dir, FileBase)
	if path == "" {
		s := &Settings{Dir: userfile.RealPath(dir), Warnings: warnings}
		s.setDefaults()
		return s, nil
	}
	s, err := Load(path)
	if s != nil {
		s.Warnings = append(warnings, s.Warnings...)
	}
	return s, err
}

// Where returns "FILE:LINE" for the value at a path of keys and list indexes, to start a message with.
func (s *Settings) Where(keys ...string) string {
	if s.source == nil {
		return filepath.Join(s.Dir, FileBase+".yaml") + " (missing)"
	}
	return s.source.At(keys...).String()
}

// Variable returns the value of ${name}: from kustomize_substitutions, else from the environment.
func (s *Settings) Variable(name string) (string, bool) {
	if value, found := s.KustomizeSubstitutions[name]; found {
		return value, true
	}
	return os.LookupEnv(name)
}
