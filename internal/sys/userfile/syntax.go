package userfile

import (
	"fmt"
	"io"
	"regexp"
	"slices"
	"sort"
	"strconv"
	"strings"

	"github.com/pkg/errors"
	"go.yaml.in/yaml/v3"

	"github.com/tilt-prepare/tilt-prepare/finding"
)

// syntaxError turns the parser's error into a finding on the line that has the mistake.
func syntaxError(path, text string, err error) error {
	lines := slices.Collect(strings.Lines(text))
	reported, cause := SplitError(err)
	if isTooDeepToParse(err) {
		return (&File{Path: path}).tooDeep(reported)
	}
	at := finding.Position{File: path, Line: max(1, min(reported, len(lines)))}
	// The search parses the text some twenty times.
	if len(text) <= MaxSettings {
		at.Line, cause = lineOfMistake(lines, err)
	}
	line := lines[at.Line-1]
	indentation := line[:len(line)-len(strings.TrimLeft(line, " \t"))]
	switch {
	case strings.HasPrefix(cause, "unknown anchor"):
		// The parser's message quotes the name, which may be a password that starts with *.
		const fix = "if the * is part of the value, put the value in quotes"
		return finding.New(at, "this alias has no anchor before it", fix)
	case strings.Contains(indentation, "\t"):
		return finding.New(at, "this line is indented with a tab, which YAML forbids", "indent with spaces")
	case isOpenQuote(cause):
		return finding.New(at, "this is not valid YAML (a quote on this line is not closed)", "close it")
	}
	fix := "check the indentation, colons and quotes here and on the line before, and replace any no-break space"
	if strings.Contains(cause, "expected ','") {
		fix = "check the commas and brackets from here on"
	}
	return finding.New(at, fmt.Sprintf("this is not valid YAML (%s)", cause), fix)
}

// SplitError returns the line and the cause in one of the parser's errors, which are only text.
func SplitError(err error) (line int, cause string) {
	cause = strings.TrimPrefix(err.Error(), "yaml: ")
	if match := regexp.MustCompile(`^line (\d+): (.*)`).FindStringSubmatch(cause); match != nil {
		line, _ = strconv.Atoi(match[1]) // The pattern matches only digits.
		return line, match[2]
	}
	return 0, cause
}

// isTooDeepToParse reports whether the parser has reached its own limit, which is far above ours.
func isTooDeepToParse(err error) bool { return strings.Contains(err.Error(), "exceeded max depth") }

func isOpenQuote(cause string) bool { return cause == "found unexpected end of stream" }

// lineOfMistake returns the first line up to which the text fails as all of it does. The parser itself names the line
// on which the enclosing map starts.
func lineOfMistake(lines []string, err error) (line int, cause string) {
	causeUpTo := func(line int) (cause string) {
		if err := eachDocument(strings.Join(lines[:line], ""), func(*yaml.Node) {}); err != nil {
			_, cause = SplitError(err)
		}
		return cause
	}
	reported, cause := SplitError(err)
	from := max(1, min(reported, len(lines)))
	line = from + sort.Search(len(lines)-from, func(i int) bool { return causeUpTo(from+i) == cause })
	// A quote that is left open is closed by the next one, and fails only there.
	if before := eachDocument(strings.Join(lines[:line-1], ""), func(*yaml.Node) {}); before != nil {
		if _, earlier := SplitError(before); isOpenQuote(earlier) {
			return lineOfMistake(lines[:line-1], before)
		}
	}
	return line, cause
}

// eachDocument visits each document of a YAML stream that is not empty. Its error is the parser's.
func eachDocument(text string, visit func(*yaml.Node)) error {
	// The parser refuses "%YAML 1.2", although it reads that syntax.
	text = strings.ReplaceAll("\n"+text, "\n%YAML", "\n#YAML")[1:]
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if len(document.Content) > 0 && !isNull(document.Content[0]) {
			visit(&document)
		}
	}
}
