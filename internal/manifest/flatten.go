package manifest

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Flatten returns the values of an object in Go's syntax, by paths such as spec.disks[0].size. A condition has its type in
// place of its index. The fields that any write changes are left out.
func Flatten(object map[string]any) map[string]string {
	fields := map[string]string{}
	flatten(fields, "", object)
	return fields
}

func flatten(into map[string]string, path string, value any) {
	switch value := value.(type) {
	case map[string]any:
		for key, each := range value {
			if !slices.Contains([]string{"resourceVersion", "managedFields", "generation", "observedGeneration", "uid"}, key) {
				flatten(into, strings.TrimPrefix(path+"."+key, "."), each)
			}
		}
	case []any:
		for i, each := range value {
			// A condition is better known by its type than by its place.
			item, _ := each.(map[string]any)
			name, _ := item["type"].(string)
			if !strings.HasSuffix(path, "conditions") {
				name = ""
			}
			flatten(into, fmt.Sprintf("%s[%s]", path, cmp.Or(name, fmt.Sprint(i))), each)
		}
	default:
		into[path] = fmt.Sprintf("%#v", value)
	}
}

// timestamp matches a time as Kubernetes, Go or a clock gives it, also within a message.
var timestamp = regexp.MustCompile(`(\d{4}-\d\d-\d\d[T ])?\d\d:\d\d:\d\d(\.\d+)?( [+-]\d{4} \w+ m=[+\d.]+)?`)

// WithoutTimes returns a value without the dates and times in it.
func WithoutTimes(value string) string { return timestamp.ReplaceAllString(value, "") }
