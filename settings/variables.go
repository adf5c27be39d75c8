package settings

import (
	"encoding/base64"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
)

// value is a variable's value, with the place that gave it.
type value struct {
	text string
	from finding.Position
}

// Variable returns the value of ${name}. It is the first of: kustomize_substitutions, the variable's command or file,
// the env files, and the environment. A command counts once SetOutput has been called for it.
func (s *Settings) Variable(name string) (string, bool) {
	text, found := s.KustomizeSubstitutions[name]
	if !found {
		text, found = s.belowSubstitutions(name)
	}
	if s.Variables[name].Base64 {
		text = base64.StdEncoding.EncodeToString([]byte(text))
	}
	return text, found
}

func (s *Settings) belowSubstitutions(name string) (string, bool) {
	if given, found := s.values[name]; found {
		return given.text, true
	}
	return s.loader.lookupEnv(name)
}

// Sources returns the variables that have a value from anywhere but the environment, each with the place that gave it.
func (s *Settings) Sources() map[string]finding.Position {
	sources := map[string]finding.Position{}
	for name, given := range s.values {
		sources[name] = given.from
	}
	for name := range s.KustomizeSubstitutions {
		sources[name] = s.Position("kustomize_substitutions", name)
	}
	return sources
}

// SetOutput gives a variable what its command printed. Reading settings runs no command: Prepare does.
func (s *Settings) SetOutput(name, output string) {
	s.set(name, strings.TrimRight(output, "\r\n"), s.Position("variables", name, "command"))
}

func (s *Settings) set(name, text string, from finding.Position) {
	if s.values == nil {
		s.values = map[string]value{}
	}
	s.values[name] = value{text, from}
}

// readVariables reads the env files, and then the variables' own files.
func (s *Settings) readVariables() {
	for i, typed := range s.EnvFiles {
		path := userfile.ResolvePath(s.Dir, typed)
		assignments, err := userfile.ReadEnv(path, s.belowSubstitutions)
		s.reportUnread(s.Position("env_files", strconv.Itoa(i)), path, err)
		for _, assignment := range assignments {
			s.set(assignment.Name, assignment.Value, assignment.Position)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.Variables)) {
		variable := s.Variables[name]
		if variable.File == "" {
			continue
		}
		path := userfile.ResolvePath(s.Dir, variable.File)
		text, err := readValue(path, variable.Base64)
		s.reportUnread(s.Position("variables", name, "file"), path, err)
		if err == nil {
			s.set(name, text, finding.Position{File: path})
		}
	}
}

// readValue returns a file's text without the white space at its end. To be encoded, any file but a text of one line stays
// as it is, byte for byte.
func readValue(path string, toEncode bool) (string, error) {
	data, err := files.Read(path, userfile.MaxSettings)
	if err != nil {
		return "", err
	}
	text, err := userfile.Text(path, data)
	trimmed := strings.TrimRight(string(text), " \t\n")
	isNoSingleLine := err != nil || strings.Contains(trimmed, "\n")
	if toEncode && isNoSingleLine {
		return string(data), nil
	}
	return trimmed, err
}

// reportUnread reports the error, if any, of reading a file that the settings name. One that only the committed
// defaults name may be missing, since a fresh clone has no credentials.
func (s *Settings) reportUnread(at finding.Position, path string, err error) {
	var mistake *finding.Finding
	switch {
	case err == nil:
	case errors.As(err, &mistake):
		s.source.Report(mistake.Position, mistake.Message, mistake.Cure)
	case !errors.Is(err, fs.ErrNotExist):
		s.source.Report(at, err.Error(), "name a file that you can read")
	case s.inDefaults(at):
		s.source.Warn(at, fmt.Sprintf("%s does not exist, so it gives no value", path), "create it if you need it")
	default:
		s.source.Report(at, path+" does not exist", "create it, or correct the path, which starts at this file's folder")
	}
}
