package host

import (
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/host/podenv"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/command"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// variableName matches a word that looks like a variable's name.
var variableName = regexp.MustCompile(`\b[A-Z][A-Z0-9_]+\b`)

func passEnvKey(provider *plan.Provider) string { return "providers." + provider.Name + ".pass_env" }

// withheld tells a controller that has failed how to get the user's credentials. Each library has its own words for
// missing ones, so no failure is ruled out. Its last words may tell which variables it wants.
func (r *Runner) withheld(lastWords string) *finding.Finding {
	mentioned := variableName.FindAllString(lastWords, -1)
	if strings.Contains(lastWords, podenv.Home(r.dir().State(r.Provider.Name))) {
		mentioned = append(mentioned, "HOME")
	}
	slices.Sort(mentioned)
	wanted := slices.DeleteFunc(slices.Compact(mentioned), func(name string) bool {
		return os.Getenv(name) == "" || command.IsReservedVariable(name) || podenv.Passes(r.Provider.Controller, name)
	})

	key := passEnvKey(r.Provider)
	if len(wanted) == 0 {
		return &finding.Finding{
			Message: "Like its pod, it has none of your credentials unless you pass them",
			Cure:    "if it needs some, list their variables, or HOME for your files, under " + key + " in the settings",
		}
	}
	names := strings.Join(wanted, ", ")
	return &finding.Finding{
		Message: "Like its pod, it does not get your " + names,
		Cure:    "if it may have that, add " + names + " to " + key + " in the settings",
	}
}
