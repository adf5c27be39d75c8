// Package subst substitutes ${VARIABLES} in clusterctl's dialect.
package subst

import (
	"bytes"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/drone/envsubst/v2"
	"github.com/drone/envsubst/v2/parse"
	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/finding"
)

// Lookup returns a variable's value, and whether it has one.
type Lookup = func(name string) (string, bool)

// Variable is a variable that a text uses.
type Variable struct {
	Name string
	// Default is the default at its first use, where clusterctl looks for it.
	Default string
}

// Template is a parsed text.
type Template struct {
	path  string
	nodes []parse.Node
}

var spacedVariable = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\$\{\s*([A-Za-z0-9_$]+)\s*\}`) })

// MayHaveVariables reports, without parsing it, whether a text could use a variable.
func MayHaveVariables(text []byte) bool { return bytes.Contains(text, []byte("${")) }

// Unescape is substitution for a text with no variables: it turns $$ into $.
func Unescape(text []byte) []byte {
	if !bytes.Contains(text, []byte("$$")) {
		return text // Schemas are large, and seldom need the copy.
	}
	return bytes.ReplaceAll(text, []byte("$$"), []byte("$"))
}

// Escape returns what substitution turns into the text.
func Escape(text []byte) []byte { return bytes.ReplaceAll(text, []byte("$"), []byte("$$")) }

// Parse parses the text of the file at path, which is "" for none. Like clusterctl, it reads `${ VAR }` as `${VAR}`.
func Parse(path, text string) (*Template, error) {
	text = spacedVariable().ReplaceAllString(text, "$${$1}")
	nodes, err := parseNodes(text)
	if err == nil {
		return &Template{path, nodes}, nil
	}
	at, message := finding.Position{File: path}, "a ${...} is not a variable"
	for i, line := range strings.Split(text, "\n") {
		if _, lineErr := parseNodes(line); lineErr != nil {
			at.Line, message, err = i+1, fmt.Sprintf("line %d has a ${...} that is not a variable", i+1), lineErr
			break
		}
	}
	return nil, finding.New(at, fmt.Sprintf("%s (%v)", message, err), "close it, or write $${ for a literal ${")
}

func parseNodes(text string) (nodes []parse.Node, err error) {
	defer recoverAsError(&err)
	// The library takes a zero byte for the end of the text, and would drop the rest.
	if strings.ContainsRune(text, 0) {
		return nil, errors.New("it holds a zero byte")
	}
	tree, err := parse.Parse(text)
	if err != nil {
		return nil, err
	}
	// The tree is a linked list.
	for node := tree.Root; ; {
		list, isList := node.(*parse.ListNode)
		if !isList {
			return append(nodes, node), nil
		}
		nodes, node = append(nodes, list.Nodes[0]), list.Nodes[1]
	}
}

// Variables returns the variables that the text uses, sorted. Those that occur only inside a default are left out.
func (t *Template) Variables() []Variable {
	defaults := map[string]string{}
	for _, node := range t.nodes {
		use, isUse := node.(*parse.FuncNode)
		if !isUse {
			continue
		}
		if _, seen := defaults[use.Param]; seen {
			continue
		}
		var text strings.Builder
		for _, arg := range use.Args {
			switch arg := arg.(type) {
			case *parse.TextNode:
				text.WriteString(arg.Value)
			case *parse.FuncNode:
				text.WriteString("${" + arg.Param + "}")
			}
		}
		defaults[use.Param] = text.String()
	}
	var variables []Variable
	for _, name := range slices.Sorted(maps.Keys(defaults)) {
		variables = append(variables, Variable{name, defaults[name]})
	}
	return variables
}

// Missing returns the variables that have neither a value nor a default.
func (t *Template) Missing(lookup Lookup) []string {
	var missing []string
	for _, variable := range t.Variables() {
		if _, found := lookup(variable.Name); !found && variable.Default == "" {
			missing = append(missing, variable.Name)
		}
	}
	return missing
}

// Text substitutes as plain text, as clusterctl does. A missing variable is empty.
func (t *Template) Text(lookup Lookup) (string, error) {
	return t.Shielded(lookup, func(value string) string { return value })
}

// Shielded substitutes, but passes each piece that comes from a variable's value through shield.
// What the text's author wrote, such as a default or a replacement, does not go through it.
func (t *Template) Shielded(lookup Lookup, shield func(value string) string) (string, error) {
	return evaluate(t.nodes, lookup, shield)
}

func evaluate(nodes []parse.Node, lookup Lookup, shield func(string) string) (string, error) {
	var out strings.Builder
	for _, node := range nodes {
		switch node := node.(type) {
		case *parse.TextNode:
			out.WriteString(node.Value)
		case *parse.FuncNode:
			text, err := evaluateUse(node, lookup, shield)
			if err != nil {
				return "", errors.Wrapf(err, "substituting ${%s}", node.Param)
			}
			out.WriteString(text)
		}
	}
	return out.String(), nil
}

func evaluateUse(use *parse.FuncNode, lookup Lookup, shield func(string) string) (string, error) {
	value, _ := lookup(use.Param)
	if slices.Contains([]string{"", "=", ":=", ":-", ":?", ":+"}, use.Name) {
		if value == "" {
			return evaluate(use.Args, lookup, shield)
		}
		return shield(value), nil
	}
	args := make([]string, len(use.Args))
	for i := range args {
		var err error
		args[i], err = (&Template{nodes: use.Args[i : i+1]}).Text(lookup)
		if err != nil {
			return "", err
		}
	}
	// A value cannot hold a zero byte, so one can stand for the author's replacement until the rest is shielded.
	const replacementMark = "\x00"
	replacement := ""
	if strings.HasPrefix(use.Name, "/") && len(args) == 2 && !strings.Contains(value, replacementMark) {
		var err error
		replacement, err = evaluate(use.Args[1:], lookup, shield)
		if err != nil {
			return "", err
		}
		args[1] = replacementMark
	}
	result, err := call(use.Name, value, args)
	if err != nil || len(args) < 2 || args[1] != replacementMark {
		return shield(result), err
	}
	pieces := strings.Split(result, replacementMark)
	for i, piece := range pieces {
		pieces[i] = shield(piece)
	}
	return strings.Join(pieces, replacement), nil
}

// call has the library apply one of its functions, which it offers only through an expression.
func call(function, value string, args []string) (result string, err error) {
	defer recoverAsError(&err)
	values := map[string]string{"V": value}
	var references []string
	for i, arg := range args {
		name := "A" + strconv.Itoa(i)
		values[name] = arg
		references = append(references, "${"+name+"}")
	}
	expression := "V" + function + strings.Join(references, function[:1])
	switch {
	case function == "#" && len(args) == 0:
		expression = "#V"
	case function[0] == '/' && len(args) == 1:
		expression += "/"
	}
	return envsubst.Eval("${"+expression+"}", func(name string) string { return values[name] })
}

// recoverAsError turns a panic into an error. The library panics on such input as a negative length.
func recoverAsError(err *error) {
	if recover() != nil {
		*err = errors.New("the expression is malformed or out of range")
	}
}
