package userfile

import (
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/pkg/errors"
	"go.yaml.in/yaml/v3"
)

// parse returns the file's one document, or nil if it has none.
func (f *File) parse(text string) (*yaml.Node, error) {
	// Both parsers need some hundred bytes for each value, so the count is bounded before they run.
	values := 0
	for _, separator := range []string{",", "\n", "- ", "["} {
		values += strings.Count(text, separator)
	}
	if values > 2*maxValues {
		return nil, f.tooManyValues(0)
	}
	if f.isJSON(text) {
		return f.parseJSON(text)
	}
	return f.parseYAML(text)
}

// isJSON chooses the reader. A file is JSON if it starts like JSON, and is either named .json or has a comment of
// JSON's kind. All else is YAML, which includes JSON without comments.
func (f *File) isJSON(text string) bool {
	startsLikeJSON := strings.IndexAny(strings.TrimSpace(text), "{[/") == 0
	hasComment := strings.Contains(text, "/*") || strings.Contains(strings.ReplaceAll(text, "://", ""), "//")
	return startsLikeJSON && (hasComment || strings.HasSuffix(f.Path, ".json"))
}

func (f *File) parseYAML(text string) (*yaml.Node, error) {
	var root *yaml.Node
	decoder := yaml.NewDecoder(strings.NewReader(withoutVersionDirective(text)))
	for {
		var document yaml.Node
		err := decoder.Decode(&document)
		switch {
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, f.explainYAMLError(text, err)
		case len(document.Content) == 0 || isNull(document.Content[0]):
		case root != nil:
			const cure = "remove the --- and make one document of the two"
			return nil, f.errorAt(document.Line, "a second document starts here", cure)
		default:
			root = document.Content[0]
		}
	}
}

// withoutVersionDirective comments out "%YAML 1.2", which the parser refuses although it reads that syntax.
func withoutVersionDirective(text string) string {
	if strings.HasPrefix(text, "%YAML") {
		return "#" + text
	}
	return text
}

func (f *File) explainYAMLError(text string, err error) error {
	line, cause := 0, strings.TrimPrefix(err.Error(), "yaml: ")
	if match := regexp.MustCompile(`^line (\d+): (.*)`).FindStringSubmatch(cause); match != nil {
		line, _ = strconv.Atoi(match[1])
		cause = match[2]
	}
	if strings.Contains(cause, "exceeded max depth") {
		return f.tooDeep(line)
	}
	lines := strings.Split(text, "\n")
	if strings.HasPrefix(cause, "unknown anchor") {
		// The parser's message quotes the name, which may be a password that starts with *.
		_, name, _ := strings.Cut(cause, "'")
		name, _, _ = strings.Cut(name, "'")
		before, _, _ := strings.Cut(text, "*"+name)
		return f.errorAt(strings.Count(before, "\n")+1, "this alias has no anchor before it",
			"if the * is part of the value, put the value in quotes")
	}
	for i := max(line-1, 0); i < len(lines); i++ {
		content := strings.TrimLeft(lines[i], " \t")
		if strings.Contains(lines[i][:len(lines[i])-len(content)], "\t") {
			return f.errorAt(i+1, "this line is indented with a tab, which YAML forbids", "indent with spaces")
		}
	}
	const cure = "check the indentation and the quotes from here on"
	return f.errorAt(max(line, 1), fmt.Sprintf("this is not valid YAML (%s)", cause), cure)
}

func (f *File) tooDeep(line int) error {
	message := fmt.Sprintf("nesting is over the limit of %d levels", maxDepth)
	return f.errorAt(line, message, "flatten it, or remove an alias that contains itself")
}

func (f *File) tooManyValues(line int) error {
	message := fmt.Sprintf("the file is over the limit of %d values, with aliases expanded", maxValues)
	return f.errorAt(line, message, "use fewer values or aliases")
}

func isNull(node *yaml.Node) bool {
	return node.Kind == yaml.ScalarNode && node.Tag == "!!null"
}
