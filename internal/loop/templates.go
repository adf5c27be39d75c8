package loop

import (
	"os"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
)

func (l Loop) lateFile() string { return l.current("late.json") }

func (l Loop) lateDueFile() string { return l.current("late-due") }

// LateResources returns the templates' resources that Tilt is given only once the providers have started.
func (l Loop) LateResources() (names []string) {
	files.ReadJSON(l.lateFile(), &names)
	return names
}

// SetLateResources stores what LateResources returns.
func (l Loop) SetLateResources(names []string) error {
	return files.WriteJSON(l.lateFile(), names, files.Public)
}

// AskForLateResources makes Tilt load again, and makes that load and all later ones declare the late resources.
func (l Loop) AskForLateResources() error {
	if err := files.Write(l.lateDueFile(), nil, files.Public); err != nil {
		return err
	}
	return l.Wake(TiltfileResource, "late resources of "+l.Load().At.String())
}

// LateResourcesAreDue reports whether they have been asked for.
func (l Loop) LateResourcesAreDue() bool {
	_, err := os.Stat(l.lateDueFile())
	return err == nil
}
