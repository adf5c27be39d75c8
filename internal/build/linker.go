package build

import (
	"context"
	"slices"
	"strings"

	"github.com/tilt-prepare/tilt-prepare/internal/build/compile"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/command"
)

const ldflagsPrefix = "-ldflags="

func isLDFlags(flag string) bool { return strings.HasPrefix(flag, ldflagsPrefix) }

// padding makes the linker's arguments longer than 30 KiB, from which the go command hands them over in a private
// file. The linker ignores a variable that does not exist. We cannot name such a file ourselves, since the go command
// refuses an argument that starts with @: see runOut in its src/cmd/go/internal/work/shell.go.
var padding = " -X=tilt-prepare.padding=" + strings.Repeat("-", 30<<10)

// hasPrivateLDFlags reports whether the linker flags hold a variable or a credential. Those must stay out of a
// process's arguments, which any user of the machine can see.
func (b Builder) hasPrivateLDFlags() bool { return b.Provider.Build.LDFlagsFile != "" }

// withPrivateLDFlags gives such linker flags to a go command whose last argument is its package. They follow the user's
// own GOFLAGS, if they can be quoted for that.
func (b Builder) withPrivateLDFlags(ctx context.Context, cmd command.Command) (command.Command, error) {
	if !b.hasPrivateLDFlags() {
		return cmd, nil
	}
	flags := compile.Flags(b.Provider)
	flag := flags[slices.IndexFunc(flags, isLDFlags)]
	private, canQuote := asOneWord(strings.TrimPrefix(flag, ldflagsPrefix))
	if !canQuote {
		cmd.Args = slices.Insert(cmd.Args, len(cmd.Args)-1, flag)
		return cmd, nil
	}

	own, err := b.goCommand("env", "GOFLAGS").Output(ctx)
	cmd.Env = append(cmd.Env, "GOFLAGS="+own+" "+private)
	return cmd, err
}

// asOneWord returns linker flags as a word of GOFLAGS. That has no escapes, so one kind of quotes must be left for it.
func asOneWord(ldflags string) (word string, canQuote bool) {
	for _, quotes := range []struct{ outer, inner string }{{`"`, `'`}, {`'`, `"`}} {
		words, fits := compile.Words(ldflags), true
		for i, word := range words {
			needsQuotes := word == "" || strings.ContainsAny(word, " \t\r\n") || strings.HasPrefix(word, quotes.inner)
			if needsQuotes {
				fits = fits && !strings.Contains(word, quotes.inner)
				words[i] = quotes.inner + word + quotes.inner
			}
			fits = fits && !strings.Contains(word, quotes.outer)
		}
		if fits {
			return quotes.outer + ldflagsPrefix + strings.Join(words, " ") + padding + quotes.outer, true
		}
	}
	return "", false
}
