package userfile

import (
	"fmt"
	"regexp"
	"sort"
	"strconv"
	"strings"

	"github.com/tailscale/hujson"
	"go.yaml.in/yaml/v3"
)

// parseJSON reads JSON with comments and trailing commas into the same tree that YAML gives.
func (f *File) parseJSON(text string) (*yaml.Node, error) {
	if line := lineOverDepth(text); line > 0 {
		return nil, f.tooDeep(line)
	}
	value, err := hujson.Parse([]byte(text + "\n"))
	if err != nil {
		// A file of nothing but comments is as empty as a YAML one.
		if value, err := hujson.Parse([]byte(text + "\nnull")); err == nil && value.StartOffset > len(text) {
			return nil, nil
		}
		line, cause := 0, err.Error()
		if match := regexp.MustCompile(`line (\d+), column \d+: (.*)`).FindStringSubmatch(cause); match != nil {
			line, _ = strconv.Atoi(match[1]) // The pattern matches only digits.
			cause = match[2]
		}
		// The parser quotes a bad literal, which may be a secret.
		cause, _, _ = strings.Cut(cause, ":")
		const fix = "check the commas, brackets and double quotes here"
		return nil, f.errorAt(line, fmt.Sprintf("this is not valid JSON (%s)", cause), fix)
	}
	var lineEnds []int
	for offset := range len(text) {
		if text[offset] == '\n' {
			lineEnds = append(lineEnds, offset)
		}
	}
	return jsonNode(value, lineEnds), nil
}

func jsonNode(value hujson.Value, lineEnds []int) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode, Line: sort.SearchInts(lineEnds, value.StartOffset) + 1}
	switch content := value.Value.(type) {
	case *hujson.Object:
		node.Kind = yaml.MappingNode
		for _, member := range content.Members {
			node.Content = append(node.Content, jsonNode(member.Name, lineEnds), jsonNode(member.Value, lineEnds))
		}
	case *hujson.Array:
		node.Kind = yaml.SequenceNode
		for _, element := range content.Elements {
			node.Content = append(node.Content, jsonNode(element, lineEnds))
		}
	case hujson.Literal:
		node.Value = content.String()
		switch content.Kind() {
		case 'n':
			node.Tag = "!!null"
		case '"':
			node.Style = yaml.DoubleQuotedStyle
		}
	}
	return node
}

// lineOverDepth finds nesting past the limit before the recursive parser meets it.
func lineOverDepth(text string) int {
	depth := 0
	skipTo := func(i int, end string) int {
		if length := strings.Index(text[i+2:], end); length >= 0 {
			return i + 1 + length + len(end)
		}
		return len(text)
	}
	for i := 0; i < len(text); i++ {
		switch {
		case text[i] == '"':
			for i++; i < len(text) && text[i] != '"'; i++ {
				if text[i] == '\\' {
					i++
				}
			}
		case strings.HasPrefix(text[i:], "//"):
			i = skipTo(i, "\n")
		case strings.HasPrefix(text[i:], "/*"):
			i = skipTo(i, "*/")
		case text[i] == ']' || text[i] == '}':
			depth--
		case text[i] == '[' || text[i] == '{':
			depth++
			if depth > MaxDepth {
				return strings.Count(text[:i], "\n") + 1
			}
		}
	}
	return 0
}
