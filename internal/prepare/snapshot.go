package prepare

import (
	"os"
	"sync"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/settings"
)

// snapshot is the settings and variables that a library's caller gave. Tilt's commands run in other processes, and
// read it in place of a settings file, so that they come to the same plan.
type snapshot struct {
	// Dir is where the settings' relative paths start.
	Dir      string             `json:"dir"`
	Settings *settings.Settings `json:"settings"`
	// Variables are the caller's answers, null for one that is unset. Any other comes from the environment.
	Variables map[string]*string `json:"variables,omitempty"`
}

// recordedEnvironment asks a caller's lookup, one call at a time, and keeps the answers.
type recordedEnvironment struct {
	// source is nil for the process's environment, which is not kept.
	source  func(name string) (string, bool)
	mu      sync.Mutex
	answers map[string]*string
}

func (e *recordedEnvironment) lookup(name string) (string, bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	answer, asked := e.answers[name]
	if !asked {
		if e.source == nil {
			return os.LookupEnv(name)
		}
		if value, found := e.source(name); found {
			answer = &value
		}
		e.answers[name] = answer
	}
	if answer == nil {
		return "", false
	}
	return *answer, true
}

func (p *Project) writeSnapshot() error {
	stored := snapshot{Dir: p.Settings.Dir, Settings: p.Settings, Variables: p.environment.answers}
	return files.WriteJSON(p.Dir.Snapshot(), stored, files.Private)
}

func loadSnapshot(path string) (*settings.Settings, error) {
	var stored snapshot
	if !files.ReadJSON(path, &stored) || stored.Settings == nil {
		return nil, errors.Errorf("%s is missing or damaged; run the program that wrote the Tiltfile again", path)
	}
	stored.Settings.Dir = stored.Dir
	environment := &recordedEnvironment{answers: stored.Variables}
	s, err := settings.Loader{LookupEnv: environment.lookup}.Complete(stored.Settings)
	if s != nil {
		s.Path = path
	}
	return s, err
}
