package cli

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

var update = flag.Bool("update", false, "write the reference of the commands")

// flagTable returns the chosen flags as Markdown, or "" if there is none.
func flagTable(flags *pflag.FlagSet, isChosen func(name string) bool) string {
	var rows string
	flags.VisitAll(func(each *pflag.Flag) {
		if each.Hidden || !isChosen(each.Name) {
			return
		}
		name := "--" + each.Name
		if each.Shorthand != "" {
			name += "`, `-" + each.Shorthand
		}
		usage := each.Usage
		if !slices.Contains([]string{"", "false", "[]", "0s"}, each.DefValue) {
			usage += fmt.Sprintf(" (default: `%s`)", each.DefValue)
		}
		rows += fmt.Sprintf("| `%s` | %s |\n", name, strings.ToUpper(usage[:1])+usage[1:])
	})
	if rows == "" {
		return ""
	}
	return "| Flag | Meaning |\n|---|---|\n" + rows + "\n"
}

// describeCommand returns the sections of a command and of its subcommands.
func describeCommand(cmd *cobra.Command) string {
	isOwn := func(name string) bool { return !slices.Contains(allSharedFlags, name) }
	use := strings.TrimPrefix(cmd.Parent().CommandPath()+" "+cmd.Use, "tilt-prepare ")
	text := fmt.Sprintf("### `%s`\n\n%s.\n\n%s", use, cmd.Short, flagTable(cmd.Flags(), isOwn))
	for _, each := range cmd.Commands() {
		text += describeCommand(each)
	}
	return text
}

func TestTheReferenceHasEveryCommand(t *testing.T) {
	root := (&app{}).rootCommand()
	generated := flagTable(root.Flags(), func(name string) bool { return slices.Contains(allSharedFlags, name) })
	for _, group := range root.Groups() {
		generated += fmt.Sprintf("## %s\n\n", strings.TrimSuffix(group.Title, ":"))
		for _, each := range root.Commands() {
			if each.GroupID == group.ID {
				generated += describeCommand(each)
			}
		}
	}

	const page, start = "../../docs/reference/commands.md", "<!-- commands: make generate -->\n"
	introduction, _, _ := strings.Cut(fixture.Read(t, page), start)
	want := introduction + start + generated + "<!-- end -->\n"
	if *update {
		fixture.Write(t, page, want)
	}
	if fixture.Read(t, page) != want {
		t.Errorf("%s is out of step with the commands; run `make generate`", page)
	}
}
