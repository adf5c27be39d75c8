package harness

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

// Exchange is one command of a guide, with the lines that the guide shows it to print.
type Exchange struct {
	// Prompt is "$" or "(dlv)". It is "" for more output of the debugger, in a block of its own.
	Prompt, Command string
	Output          []string
}

var (
	consoleBlock = regexp.MustCompile("(?ms)^```console\n(.*?)^```")
	prompt       = regexp.MustCompile(`^(\$|\(dlv\)) (.*)`)
)

// ReadGuide returns the commands in the console blocks of a page.
func ReadGuide(page string) (all []Exchange) {
	for _, block := range consoleBlock.FindAllStringSubmatch(page, -1) {
		all = append(all, Exchange{})
		for line := range strings.Lines(block[1]) {
			line = strings.TrimSuffix(line, "\n")
			last, typed := &all[len(all)-1], prompt.FindStringSubmatch(line)
			isInHereDocument := strings.Contains(last.Command, "<<'EOF'") && !strings.HasSuffix(last.Command, "\nEOF")
			switch {
			case isInHereDocument:
				last.Command += "\n" + line
			case typed != nil:
				all = append(all, Exchange{Prompt: typed[1], Command: typed[2]})
			default:
				last.Output = append(last.Output, line)
			}
		}
	}
	return slices.DeleteFunc(all, func(each Exchange) bool { return each.Prompt == "" && each.Output == nil })
}

// pattern matches output that has the guide's lines in their order. Names, times and paths differ from run to run.
func (e Exchange) pattern() *regexp.Regexp {
	var lines []string
	for _, line := range e.Output {
		words := strings.Fields(line)
		for i, word := range words {
			switch {
			case word == "...":
				words[i] = ".*"
			case strings.ContainsAny(word, "0123456789/"):
				words[i] = `\S+`
			default:
				words[i] = regexp.QuoteMeta(word)
			}
		}
		lines = append(lines, strings.Join(words, `[ \t]+`))
	}
	return regexp.MustCompile(strings.Join(lines, `(?s:.*)`))
}

// Follow does what a guide says, as if in one shell, and in a second terminal for the debugger.
func (p *Project) Follow(guide []Exchange) {
	t := p.T
	t.Helper()
	// Each command takes its variables and its folder from the one before.
	const script = `set -a; . "$0"; eval "$1"; code=$?; { export -p; printf 'cd %q\n' "$PWD"; } >"$0"; exit $code`
	state := filepath.Join(t.TempDir(), "shell")
	fixture.Write(t, state, "")
	t.Cleanup(func() { _, _ = p.Try("bash", "-c", script, state, "tilt-prepare stop; tilt-prepare cluster stop") })

	var debugger *Background
	keys, typing, err := os.Pipe()
	fixture.Check(t, err)
	defer typing.Close()

	for _, each := range guide {
		t.Log(each.Prompt, each.Command)
		switch {
		case strings.HasPrefix(each.Command, "dlv connect"):
			cmd := p.Command(strings.Fields(each.Command)...)
			cmd.Stdin, cmd.Env = keys, append(slices.Clone(cmd.Env), "TERM=dumb")
			debugger = p.StartCommand(cmd)
		case each.Prompt == "(dlv)":
			fmt.Fprintln(typing, each.Command)
		case each.Prompt == "$":
			output, err := p.Try("bash", "-c", script, state, each.Command)
			if isMeantToFail := strings.HasSuffix(each.Command, "# exits with 1"); isMeantToFail {
				fixture.Fails(t, err, "exit status 1\n")
			} else {
				fixture.Check(t, err)
			}
			if !each.pattern().MatchString(output) {
				t.Errorf("the guide shows:\n%s\nbut the command prints:\n%s", strings.Join(each.Output, "\n"), output)
			}
			continue
		}
		fixture.Eventually(t, fmt.Sprintf("the debugger prints %q", each.Output), func() bool { return each.pattern().MatchString(debugger.String()) })
	}
}
