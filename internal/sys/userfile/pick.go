package userfile

import (
	"fmt"
	"reflect"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Pick returns the texts of some distinct top-level keys, which match in any letter case. It is for another program's file,
// whose other keys may hold anything.
func (f *File) Pick(names []string) map[string]string {
	texts, lines := map[string]string{}, map[string]int{}
	if f.root == nil {
		return texts
	}

	f.eachPair(f.root, nil, func(key string, value *yaml.Node, path []string) {
		for _, name := range names {
			if !strings.EqualFold(name, key) || isNull(value) {
				continue
			}
			at := f.At(path...)
			if first, isSet := lines[name]; isSet {
				f.Report(at, fmt.Sprintf("the key %q is set twice, on lines %d and %d", key, first, at.Line), "keep one")
			}

			var text string
			f.decode(value, reflect.ValueOf(&text).Elem(), path, Field{})
			texts[name], lines[name] = text, at.Line
		}
	})
	return texts
}
