package render

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest/subst"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/cache"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
)

// unsetFields returns the fields of a substituted document in which a variable came out empty for want of a value.
// They are those that change when each such variable is given one.
func unsetFields(template *subst.Template, lookup subst.Lookup, objects []*manifest.Object) []manifest.Field {
	var unset []string
	for _, variable := range template.Variables() {
		if _, found := lookup(variable.Name); !found && strings.Trim(variable.Default, `"'`) == "" {
			unset = append(unset, variable.Name)
		}
	}
	if len(unset) == 0 {
		return nil
	}

	// If the document does not parse with these values, it has no such fields. That is no error of the real values.
	variants, _ := template.Objects(func(name string) (string, bool) {
		if slices.Contains(unset, name) {
			return "filled", true
		}
		return lookup(name)
	})

	var fields []manifest.Field
	for i := range min(len(objects), len(variants)) {
		fields = append(fields, objects[i].Differences(variants[i])...)
	}
	return fields
}

// writeUnsetFields stores a provider's unset fields, so that applying does not blank what the cluster has in them.
func writeUnsetFields(job cache.Job, path string, fields []manifest.Field) error {
	data, err := json.Marshal(fields)
	if err != nil {
		return err
	}
	return job.Write(path, data, files.Private)
}
