package render

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest/subst"
)

// checkBase64 fails if a variable's value has put something else than base64 into a field that takes only that.
func checkBase64(template *subst.Template, lookup subst.Lookup, objects []*manifest.Object) error {
	for i, o := range objects {
		for _, field := range o.InvalidBase64() {
			if names := variablesIn(template, lookup, objects, i, field); len(names) > 0 {
				return &finding.Finding{
					Message: fmt.Sprintf("%s must be base64, and with the value of %s it is not", field, strings.Join(names, " and ")),
					Cure:    "encode the value, as `printf %s VALUE | base64` does",
				}
			}
		}
	}
	return nil
}

// variablesIn returns the variables whose values go into a field of the object at an index. They are those for which
// another value changes that field.
func variablesIn(
	template *subst.Template, lookup subst.Lookup, objects []*manifest.Object, index int, field manifest.Field,
) (names []string) {
	isTheField := func(changed manifest.Field) bool { return slices.Equal(changed.Path, field.Path) }
	for _, name := range template.Names() {
		// If the document does not parse with this value, the variable is for another place.
		variants, _ := template.Objects(func(asked string) (string, bool) {
			value, isSet := lookup(asked)
			if asked == name && isSet {
				value = "other" + value
			}
			return value, isSet
		})
		if index < len(variants) && slices.ContainsFunc(objects[index].Differences(variants[index]), isTheField) {
			names = append(names, name)
		}
	}
	return names
}
