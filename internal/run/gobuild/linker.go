package gobuild

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tilt-prepare/tilt-prepare/internal/model/compile"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/command"
)

const ldflagsPrefix = "-ldflags="

// padding makes the linker's arguments longer than 30 KiB, from which the go command hands them over in a private
// file. The linker ignores a variable that does not exist.
var padding = " -X=tilt-prepare.padding=" + strings.Repeat("-", 30<<10)

// splitFlags takes linker flags that hold a variable or a credential out of a provider's flags, since any user of the
// machine can see a process's arguments. It returns them as a word for GOFLAGS, or "".
func (b Builder) splitFlags(flags []string) (public []string, private string) {
	i := slices.IndexFunc(flags, func(flag string) bool { return strings.HasPrefix(flag, ldflagsPrefix) })
	if b.Provider.Build.LDFlagsFile == "" || i < 0 {
		return flags, ""
	}

	// GOFLAGS needs one kind of quotes for itself, so the words get as few as can be. If they need both, they stay.
	ldflags := compile.ReplaceWords(flags[i][len(ldflagsPrefix):], func(typed, word string) string {
		if word != "" && !strings.ContainsAny(word, " \t\r\n") && strings.IndexAny(word, `'"`) != 0 {
			return word
		}
		if quoted, err := compile.QuoteWord(word); err == nil {
			return quoted
		}
		return typed
	})
	private, err := compile.QuoteWord(ldflagsPrefix + ldflags + padding)
	if err != nil {
		return flags, ""
	}
	return slices.Concat(flags[:i], flags[i+1:]), private
}

// withPrivateFlags gives a go command the linker flags that its arguments lack, after the user's own GOFLAGS.
func (b Builder) withPrivateFlags(ctx context.Context, cmd command.Command) (command.Command, error) {
	_, private := b.splitFlags(compile.Flags(b.Provider))
	if private == "" {
		return cmd, nil
	}

	own, err := b.goCommand("env", "GOFLAGS").Output(ctx)
	cmd.Env = append(cmd.Env, fmt.Sprintf("GOFLAGS=%s %s", own, private))
	return cmd, err
}
