package userfile

import (
	"fmt"
	"strings"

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
	isMeantAsJSON := hasComment || strings.HasSuffix(f.Path, ".json")
	return startsLikeJSON && isMeantAsJSON
}

func (f *File) parseYAML(text string) (*yaml.Node, error) {
	var documents []*yaml.Node
	if err := eachDocument(text, func(document *yaml.Node) { documents = append(documents, document) }); err != nil {
		return nil, syntaxError(f.Path, text, err)
	}
	if len(documents) == 0 {
		return nil, nil
	}
	if len(documents) > 1 {
		const fix = "remove the --- and make one document of the two"
		return nil, f.errorAt(documents[1].Line, "a second document starts here", fix)
	}
	return documents[0].Content[0], nil
}

func (f *File) tooDeep(line int) error {
	message := fmt.Sprintf("nesting is over the limit of %d levels", MaxDepth)
	return f.errorAt(line, message, "flatten it, or remove an alias that contains itself")
}

func (f *File) tooManyValues(line int) error {
	message := fmt.Sprintf("the file is over the limit of %d values, with aliases expanded", maxValues)
	return f.errorAt(line, message, "use fewer values or aliases")
}

func isNull(node *yaml.Node) bool {
	return node.Kind == yaml.ScalarNode && node.Tag == "!!null"
}
