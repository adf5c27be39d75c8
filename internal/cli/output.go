package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/redact"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

var colours = map[string]string{"ok": "32", "built": "32", "warning": "33", "problem": "31", "failed": "31"}

// paint colours a status word, on a terminal only.
func (a *app) paint(word string) string {
	if code, found := colours[strings.TrimSpace(word)]; found && a.colour {
		return "\x1b[" + code + "m" + word + "\x1b[0m"
	}
	return word
}

func (a *app) warn(warnings []string) {
	for _, warning := range warnings {
		fmt.Fprintln(a.Log, "Warning:", warning)
	}
}

func printJSON(to io.Writer, value any) error {
	encoder := json.NewEncoder(to)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

// printPaths prints the files that a command wrote.
func (a *app) printPaths(paths ...string) error {
	if a.output == "json" {
		return printJSON(a.raw, paths)
	}
	_, err := fmt.Fprintln(a.raw, strings.Join(paths, "\n"))
	return err
}

func table(rows [][]string) string {
	var text strings.Builder
	writer := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		fmt.Fprintln(writer, strings.Join(row, "\t"))
	}
	_ = writer.Flush() // A Builder does not fail.
	return text.String()
}

// providerTable returns a table that has our own colours, and no other control codes.
func (a *app) providerTable(p *plan.Plan) string {
	rows := [][]string{{"PROVIDER", "TYPE", "WHY", "OBJECTS", "DEBUG", "STATE"}}
	for _, provider := range p.Providers {
		objects, port, state := strconv.Itoa(provider.Objects), "-", "built"
		if provider.Debug.Port != 0 {
			port = strconv.Itoa(provider.Debug.Port)
		}
		switch {
		case provider.Error != "":
			objects, state = "-", "failed"
		case len(provider.Downloads) > 0:
			objects, state = "-", "to download"
		case provider.Cached:
			state = "cached"
		}
		kind, reason := cmp.Or(string(provider.Type), "-"), cmp.Or(provider.Reason, "-")
		rows = append(rows, []string{redact.Controls(provider.Name), kind, redact.Controls(reason), objects, port, a.paint(state)})
	}
	return table(rows)
}

// print prints a value as JSON, or its text.
func (a *app) print(value any, text string) error {
	if a.output == "json" {
		return printJSON(a.out, value)
	}
	_, err := fmt.Fprint(a.out, text)
	return err
}
