package command

import (
	"path/filepath"
	"regexp"
	"slices"
)

// scriptVariable carries a script to its shell, which keeps it from the programs that it starts.
const scriptVariable = "TILT_PREPARE_SCRIPT"

// withHiddenScript returns a call such as `sh -ec SCRIPT` with the script in the environment. It may hold a credential,
// and any user of the machine can see a process's arguments.
func (c Command) withHiddenScript() Command {
	if len(c.Args) < 3 || !slices.Contains([]string{"sh", "bash"}, filepath.Base(c.Args[0])) ||
		!regexp.MustCompile(`^-[eu]*c[eu]*$`).MatchString(c.Args[1]) {
		return c
	}

	c.Env = slices.Concat(c.Env, []string{scriptVariable + "=unset " + scriptVariable + "; " + c.Args[2]})
	c.Args = slices.Concat(c.Args[:2], []string{`eval "$` + scriptVariable + `"`}, c.Args[3:])
	return c
}
