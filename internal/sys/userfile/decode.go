package userfile

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kballard/go-shellquote"
	"go.yaml.in/yaml/v3"
)

// Decode fills the value that into points to. What the file leaves out, or leaves empty, stays as it is.
// Messages never quote free text, since it may be a secret.
func (f *File) Decode(into any) {
	if f.root != nil {
		f.decode(f.root, reflect.ValueOf(into).Elem(), nil, Field{})
	}
}

func (f *File) decode(node *yaml.Node, into reflect.Value, path []string, field Field) {
	if isNull(node) {
		return
	}
	switch into.Kind() {
	case reflect.Pointer:
		into.Set(reflect.New(into.Type().Elem()))
		f.decode(node, into.Elem(), path, field)
	case reflect.Struct:
		f.decodeStruct(node, into, path)
	case reflect.Map:
		f.decodeMap(node, into, path, field)
	case reflect.Slice:
		f.decodeList(node, into, path, field)
	default:
		f.decodeScalar(node, into, path, field)
	}
}

// expected reports a value of the wrong form.
func (f *File) expected(node *yaml.Node, path []string, what, fix string) {
	name := "the file"
	if len(path) > 0 {
		name = strings.Join(path, ".")
	}
	f.Report(f.line(node.Line), name+" must be "+what, fix)
}

// eachPair visits a mapping's pairs and records their lines.
func (f *File) eachPair(node *yaml.Node, path []string, visit func(key string, value *yaml.Node, path []string)) {
	if node.Kind != yaml.MappingNode {
		f.expected(node, path, "a map", "write `key: value` lines, with a space after the colon and no dash")
		return
	}
	for i := 0; i < len(node.Content); i += 2 {
		key := strings.TrimSpace(node.Content[i].Value)
		child := Child(path, key)
		f.lines[lineKey(child)] = node.Content[i].Line
		visit(key, node.Content[i+1], child)
	}
}

func (f *File) decodeStruct(node *yaml.Node, into reflect.Value, path []string) {
	fields, old := Fields(into.Type())
	f.eachPair(node, path, func(key string, value *yaml.Node, path []string) {
		if i := slices.IndexFunc(fields, func(field Field) bool { return field.Key == key }); i >= 0 {
			f.decode(value, into.FieldByIndex(fields[i].Index), path, fields[i])
			return
		}
		holdsAnchor := value.Anchor != "" || strings.HasPrefix(key, "x-")
		if slices.Contains(old, key) || holdsAnchor || key == "$schema" || len(f.Warnings) >= MaxMessages {
			return
		}
		var known []string
		for _, field := range fields {
			known = append(known, field.Key)
		}
		f.Warn(f.At(path...), fmt.Sprintf("unknown key %q is ignored", key), Suggest(key, known))
	})
}

func (f *File) decodeMap(node *yaml.Node, into reflect.Value, path []string, field Field) {
	into.Set(reflect.MakeMap(into.Type()))
	f.eachPair(node, path, func(key string, value *yaml.Node, path []string) {
		// A key with no value is checked too, since that is how YAML reads {NAME=value}.
		if field.Form == FormVariables {
			f.checkVariableName(f.At(path...), key)
		}

		if !isNull(value) {
			element := reflect.New(into.Type().Elem()).Elem()
			f.decode(value, element, path, field)
			into.SetMapIndex(reflect.ValueOf(key), element)
		}
	})
}

func (f *File) decodeList(node *yaml.Node, into reflect.Value, path []string, field Field) {
	into.Set(reflect.MakeSlice(into.Type(), 0, len(node.Content)))
	items := f.items(node, path, field.Form)
	if len(items) > maxValues {
		f.problems = append(f.problems, f.tooManyValues(node.Line))
		return
	}
	for _, item := range items {
		if isNull(item) {
			continue
		}
		child := Child(path, strconv.Itoa(into.Len()))
		f.lines[lineKey(child)] = item.Line
		element := reflect.New(into.Type().Elem()).Elem()
		f.decode(item, element, child, field)
		into.Set(reflect.Append(into, element))
	}
}

// items returns the list that was meant, however it was written.
func (f *File) items(node *yaml.Node, path []string, form string) []*yaml.Node {
	switch {
	case node.Kind == yaml.SequenceNode && form == FormFlags:
		var items []*yaml.Node
		for _, item := range node.Content {
			items = append(items, flagsOfMap(item)...)
		}
		return items
	case node.Kind == yaml.SequenceNode:
		return node.Content
	case node.Kind == yaml.MappingNode && form == FormFlags:
		return flagsOfMap(node)
	case node.Kind == yaml.MappingNode:
		return []*yaml.Node{node}
	case strings.TrimSpace(node.Value) == "", form != FormCommand && meansNone(node):
		return nil
	case form == FormNames:
		return scalars(node.Line, strings.Fields(strings.ReplaceAll(node.Value, ",", " "))...)
	case form == FormCommand:
		return scalars(node.Line, "sh", "-ec", node.Value)
	case form == FormFlags:
		words, err := shellquote.Split(node.Value)
		if err != nil {
			f.expected(node, path, "a list, or a string of flags", "close its quotes")
		}
		return scalars(node.Line, words...)
	}
	return []*yaml.Node{node}
}

// meansNone reports whether a scalar is one of the bare words with which people turn a list off.
func meansNone(node *yaml.Node) bool {
	return node.Style == 0 && slices.Contains([]string{"false", "no", "off"}, strings.ToLower(node.Value))
}

// flagsOfMap turns {v: 4} into --v=4, and leaves anything but a map as it is.
func flagsOfMap(node *yaml.Node) []*yaml.Node {
	if node.Kind != yaml.MappingNode {
		return []*yaml.Node{node}
	}
	var flags []*yaml.Node
	for i := 0; i < len(node.Content); i += 2 {
		key, value := node.Content[i], node.Content[i+1]
		flag := key.Value
		if !strings.HasPrefix(flag, "-") {
			flag = "--" + flag
		}
		switch {
		case value.Kind != yaml.ScalarNode:
			flags = append(flags, value) // Decoding will report that it is not text.
		case isNull(value):
			flags = append(flags, scalars(key.Line, flag)...)
		case strings.ContainsAny(flag, "= "):
			// YAML split one argument at a colon and a space.
			flags = append(flags, scalars(key.Line, key.Value+": "+value.Value)...)
		default:
			flags = append(flags, scalars(key.Line, flag+"="+value.Value)...)
		}
	}
	return flags
}

func scalars(line int, values ...string) []*yaml.Node {
	nodes := make([]*yaml.Node, len(values))
	for i, value := range values {
		nodes[i] = &yaml.Node{Kind: yaml.ScalarNode, Value: value, Line: line, Style: yaml.DoubleQuotedStyle}
	}
	return nodes
}

// decodeScalar fills a boolean, a time, a port or a text.
func (f *File) decodeScalar(node *yaml.Node, into reflect.Value, path []string, field Field) {
	// A text of several lines may be written as a list of them.
	if node.Kind == yaml.SequenceNode && field.Form == FormLines {
		var lines []string
		f.decodeList(node, reflect.ValueOf(&lines).Elem(), path, Field{})
		into.SetString(strings.Join(lines, "\n"))
		return
	}

	if node.Kind != yaml.ScalarNode {
		f.expected(node, path, "a single value, not a list or a map", "if it is text, put it in quotes")
		return
	}
	if node.Style == 0 && strings.IndexAny(node.Value, "“‘") == 0 {
		f.expected(node, path, "in straight quotes", "replace the curly ones, which YAML takes as part of the value")
		return
	}

	switch {
	case into.Kind() == reflect.Bool:
		into.SetBool(f.boolean(node, path))
	case into.Type() == reflect.TypeFor[time.Duration]():
		into.SetInt(int64(f.duration(node, path)))
	case field.Form == FormPort:
		f.decodePort(node, into, path)
	case len(field.Choices) > 0 && wordOf(node) != "":
		f.decodeChoice(node, into, path, field.Choices)
	default:
		into.SetString(node.Value)
	}
}

// wordOf returns a scalar in lower case, without the white space around it.
func wordOf(node *yaml.Node) string { return strings.ToLower(strings.TrimSpace(node.Value)) }

func (f *File) boolean(node *yaml.Node, path []string) bool {
	yes := slices.Contains([]string{"true", "yes", "y", "on", "1"}, wordOf(node))
	if !yes && !slices.Contains([]string{"false", "no", "n", "off", "0"}, wordOf(node)) {
		f.expected(node, path, "a boolean", "write true or false")
	}
	return yes
}

// duration reads a time. A bare number counts as seconds.
func (f *File) duration(node *yaml.Node, path []string) time.Duration {
	word := wordOf(node)
	if _, err := strconv.Atoi(word); err == nil {
		word += "s"
	}

	duration, err := time.ParseDuration(word)
	if err != nil || duration <= 0 {
		f.expected(node, path, "a time", "write one such as 90s or 5m")
	}
	return duration
}

// decodePort reads a port. It may end in .0, as some writers of JSON print whole numbers.
func (f *File) decodePort(node *yaml.Node, into reflect.Value, path []string) {
	port, err := strconv.ParseUint(strings.TrimSuffix(wordOf(node), ".0"), 10, 16)
	if err != nil {
		f.expected(node, path, "a port, not "+strconv.Quote(node.Value), "write a number from 1 to 65535")
		return
	}
	into.SetInt(int64(port))
}

// decodeChoice reads one of some words, in any letter case.
func (f *File) decodeChoice(node *yaml.Node, into reflect.Value, path, choices []string) {
	i := slices.IndexFunc(choices, func(choice string) bool { return strings.EqualFold(choice, wordOf(node)) })
	if i < 0 {
		message := fmt.Sprintf("%s cannot be %q", strings.Join(path, "."), node.Value)
		f.Report(f.line(node.Line), message, Suggest(node.Value, choices))
		return
	}
	into.SetString(choices[i])
}
