package userfile

import (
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
	if strings.Count(text, ",")+strings.Count(text, "\n")+strings.Count(text, "- ")+strings.Count(text, "[") > 2*maxValues {
		return nil, f.tooManyValues(0)
	}
	if !looksLikeJSON(text) {
		return f.parseYAML(text)
	}
	root, jsonErr := f.parseJSON(text)
	if jsonErr == nil {
		return root, nil
	}
	// YAML's flow style looks the same, but would read a JSON comment as part of a key.
	if !strings.HasSuffix(f.Path, ".json") && !strings.Contains(text, "/*") && !strings.Contains(strings.ReplaceAll(text, "://", ""), "//") {
		if root, err := f.parseYAML(text); err == nil {
			return root, nil
		}
	}
	return nil, jsonErr
}

func looksLikeJSON(text string) bool {
	text = strings.TrimSpace(text)
	return text != "" && strings.ContainsAny(text[:1], "{[/")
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
			return nil, f.line(document.Line).Errorf("a second document starts here; remove the --- and make one document of the two")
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
		return f.line(strings.Count(before, "\n") + 1).Errorf("this alias has no anchor before it; if the * is part of the value, put the value in quotes")
	}
	for i := max(line-1, 0); i < len(lines); i++ {
		content := strings.TrimLeft(lines[i], " \t")
		if strings.Contains(lines[i][:len(lines[i])-len(content)], "\t") {
			return f.line(i + 1).Errorf("this line is indented with a tab, which YAML forbids; indent with spaces")
		}
	}
	return f.line(max(line, 1)).Errorf("this is not valid YAML (%s); check the indentation and the quotes from here on", cause)
}

func (f *File) tooDeep(line int) error {
	return f.line(line).Errorf("nesting is over the limit of %d levels; flatten it, or remove an alias that contains itself", maxDepth)
}

func (f *File) tooManyValues(line int) error {
	return f.line(line).Errorf("the file is over the limit of %d values, with aliases expanded; use fewer values or aliases", maxValues)
}

func isNull(node *yaml.Node) bool {
	return node.Kind == yaml.ScalarNode && node.Tag == "!!null"
}
