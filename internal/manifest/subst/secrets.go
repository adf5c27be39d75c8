package subst

import (
	"fmt"
	"slices"
	"strings"

	"github.com/drone/envsubst/v2/parse"
	"go.yaml.in/yaml/v3"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
)

// SecretVariables returns the variables whose values go into the data of a Secret. If a document is not YAML until its
// variables are filled in, and might be a Secret, all of its variables count.
func (t *Template) SecretVariables() []string {
	prefix := t.uniqueTokenPrefix()
	token := func(i int) string { return fmt.Sprintf("%s%dz", prefix, i) }
	var text strings.Builder
	for i, node := range t.nodes {
		if literal, isText := node.(*parse.TextNode); isText {
			text.WriteString(literal.Value)
		} else {
			text.WriteString(token(i))
		}
	}
	var payload string
	for document := range strings.SplitSeq(text.String(), "\n---") {
		if !strings.Contains(document, "Secret") || !strings.Contains(document, prefix) {
			continue
		}
		var parsed object
		if userfile.CheckLimits("", []byte(document)) == nil && yaml.Unmarshal([]byte(document), &parsed) == nil {
			document = parsed.secretData()
		}
		payload += document
	}
	var names []string
	for i, node := range t.nodes {
		if strings.Contains(payload, token(i)) {
			names = append(names, namesIn(node)...)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// object is the part of a Kubernetes object, or a List of them, that tells a Secret's data.
type object struct {
	Kind       string   `yaml:"kind"`
	Data       any      `yaml:"data"`
	StringData any      `yaml:"stringData"`
	Items      []object `yaml:"items"`
}

// secretData returns the keys and values of a Secret, or of the Secrets in a List, as one text.
func (o object) secretData() string {
	var text string
	if o.Kind == "Secret" {
		text = fmt.Sprint(o.Data, " ", o.StringData)
	}
	for _, item := range o.Items {
		text += item.secretData()
	}
	return text
}

// Names returns every variable that the text uses, in defaults too. A name may be there twice.
func (t *Template) Names() []string {
	var names []string
	for _, node := range t.nodes {
		names = append(names, namesIn(node)...)
	}
	return names
}

// namesIn returns the variable of an expression, and those in its default or arguments.
func namesIn(node parse.Node) []string {
	use, isUse := node.(*parse.FuncNode)
	if !isUse {
		return nil
	}
	names := []string{use.Param}
	for _, arg := range use.Args {
		names = append(names, namesIn(arg)...)
	}
	return names
}
