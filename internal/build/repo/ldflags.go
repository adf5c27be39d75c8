package repo

import (
	"cmp"
	"os"
	"strconv"
	"strings"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/build/compile"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest/subst"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/redact"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// finishLDFlags fills in the linker flags' variables. Values and credentials stay out of the plan, which is safe to
// share, and go into a private file.
func (p Planner) finishLDFlags(planned *plan.Provider) error {
	build, path := planned.Build, p.Dir.State(p.Name, "ldflags")
	real := build.LDFlags
	var secrets redact.Secrets
	secrets.AddCommandLine(real)
	build.LDFlags = secrets.Hide(real)

	if subst.MayHaveVariables([]byte(real)) {
		template, err := subst.Parse("", real)
		if err == nil {
			planned.Variables = template.Names()
			planned.UnsetVariables = template.Missing(p.Job.Inputs.Variable)
			real, err = substituteFlags(template, p.Job.Inputs.Variable)
		}
		if err != nil {
			return errors.Wrapf(err, "in ldflags")
		}
	}

	if build.LDFlags == real {
		return os.RemoveAll(path)
	}
	build.LDFlagsFile = path
	return p.Job.Write(path, []byte(real), files.Private)
}

// substituteFlags fills in linker flags so that a value stays in its word, whatever spaces and quotes it holds. Only a
// value that is a whole word and starts with a dash is taken as flags.
func substituteFlags(template *subst.Template, lookup subst.Lookup) (_ string, err error) {
	// Each value is replaced by a token, so that it cannot change where the words end.
	var pairs []string
	shielded, err := template.Shielded(lookup, func(value string) string {
		token := "\x00" + strconv.Itoa(len(pairs)) + "\x00"
		pairs = append(pairs, token, value)
		return token
	})
	restore := strings.NewReplacer(pairs...).Replace

	flags := compile.ReplaceWords(shielded, func(typed, word string) string {
		isFlags := typed[0] == 0 && strings.HasPrefix(restore(typed), "-")
		if !strings.Contains(typed, "\x00") || isFlags {
			return restore(typed)
		}
		quoted, quoteErr := compile.QuoteWord(restore(word))
		err = cmp.Or(err, quoteErr)
		return quoted
	})
	return flags, err
}
