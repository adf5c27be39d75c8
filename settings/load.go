package settings

import (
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

// DefaultsFileBase is the same for the file of committed defaults, which has the same keys.
const DefaultsFileBase = "tilt-defaults"

// Loader reads settings. Its zero value takes variables and defaults from the process's environment.
type Loader struct {
	// LookupEnv, if it is set, stands in for the process's environment.
	LookupEnv func(name string) (value string, found bool)
}

// Load reads a settings file, the tilt-defaults file beside it and the files that give variables, and fills in the
// defaults. The error holds every mistake as a *finding.Finding. If the files could be parsed at all, the settings are
// returned with it.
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
		const fix = "correct the path, or write one with `tilt-prepare init`"
		return nil, finding.New(finding.Position{File: path}, "there is no such settings file", fix)
	}
	if err != nil {
		return nil, err
	}
	return l.withDefaultsFile(source, filepath.Dir(path))
}

// withDefaultsFile decodes a settings file, or none for nil, over the defaults file in its folder.
func (l Loader) withDefaultsFile(source *userfile.File, dir string) (*Settings, error) {
	s := &Settings{Dir: userfile.RealPath(dir), loader: l}
	if source != nil {
		s.Path = source.Path
	}
	path, warnings := userfile.Find(dir, DefaultsFileBase)
	if path != "" && path != s.Path {
		defaults, err := userfile.Read(path)
		if err != nil {
			return nil, err
		}
		s.DefaultsPath = path
		if source == nil {
			source = defaults
		} else {
			source.LayOver(defaults)
		}
	}
	err := s.decode(source)
	s.Findings = append(warnings, s.Findings...)
	return s, err
}

// LoadDir is the function LoadDir with the loader's environment.
func (l Loader) LoadDir(dir string) (s *Settings, err error) {
	dir, err = filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	path, warnings := userfile.Find(dir, FileBase)
	if path == "" {
		s, err = l.withDefaultsFile(nil, dir)
	} else {
		s, err = l.Load(path)
	}
	if s == nil {
		return nil, err
	}
	s.Findings = append(warnings, s.Findings...)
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
	completed := &Settings{Dir: userfile.RealPath(dir), loader: l}
	return completed, completed.decode(source)
}

// decode fills the settings from a file, or with the defaults alone for nil.
func (s *Settings) decode(source *userfile.File) error {
	defer s.setDefaults()
	s.source = source
	if source == nil {
		return nil
	}
	source.Decode(s)
	s.settleConflicts()
	s.validate()
	s.readVariables()
	s.Findings = source.Warnings
	return source.Err()
}

func (l Loader) lookupEnv(name string) (string, bool) {
	if l.LookupEnv == nil {
		return os.LookupEnv(name)
	}
	return l.LookupEnv(name)
}

// Position returns the place of the value at a path of keys and list indexes, or of its nearest parent. It is empty
// for settings that came from no file.
func (s *Settings) Position(keys ...string) finding.Position {
	return s.source.At(keys...)
}
