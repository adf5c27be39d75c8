package logs

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/redact"
)

var (
	// plainKey matches a key as a programmer types it. Anything else may be data that was logged in a key's place.
	plainKey = regexp.MustCompile(`^[\w./ -]+$`)
	// objectName matches NAME or NAMESPACE/NAME, and kindKey matches the key under which a log names an object by its kind.
	objectName = regexp.MustCompile(`^([a-z0-9-]+/)?[a-z0-9.-]+$`)
	kindKey    = regexp.MustCompile(`^[A-Z][A-Za-z0-9]*$`)
)

// reconcileKeys are those under which controller-runtime names a controller and the object that it reconciles.
var reconcileKeys = []string{"controller", "controllerGroup", "controllerKind", "namespace", "name"}

// Mask masks the secrets in an entry's free text, and reports whether there were any. Its keys and level stay, and so
// do the names by which entries are selected.
func (e *Entry) Mask(masker *redact.Masker) (hasChanged bool) {
	hide := func(text *string) {
		if hidden := masker.Hide(*text); hidden != *text {
			*text, hasChanged = hidden, true
		}
	}

	hide(&e.Message)
	hide(&e.Error)
	hide(&e.Rest)
	for i, field := range e.Fields {
		if masker.Hide(field.Key) != field.Key && !plainKey.MatchString(field.Key) {
			hide(&e.Fields[i].Key)
		}
		if masker.Hide(field.Value) != field.Value && !e.isName(field) {
			hide(&e.Fields[i].Value)
		}
	}
	return hasChanged
}

// isName reports whether a field names an object, a controller or a place in the code.
func (e *Entry) isName(field Field) bool {
	switch {
	case field.Key == "caller":
		return strings.Contains(field.Value, ".go:")
	case slices.Contains(reconcileKeys, field.Key):
		return e.Field("controller") != ""
	case kindKey.MatchString(field.Key):
		isReconciled := field.Key == e.Field("controllerKind")
		namesObject := isReconciled || strings.Contains(field.Value, "/")
		return objectName.MatchString(field.Value) && namesObject
	}
	return false
}

// maskLine masks a line that a controller has printed. One that has keys and a secret is written anew as JSON, so that
// it is still read with the same keys.
func maskLine(masker *redact.Masker, line string) string {
	hidden := masker.Hide(line)
	if hidden == line {
		return line
	}

	entry := parse(line)
	switch {
	case entry.Message == line:
		return hidden
	case !entry.Mask(masker):
		return line
	}

	fields := append([]Field{{"level", entry.Level}, {"msg", entry.Message}}, entry.Fields...)
	if entry.Error != "" {
		fields = append(fields, Field{"error", entry.Error})
	}
	if entry.Rest != "" {
		fields = append(fields, Field{"stacktrace", entry.Rest})
	}
	var pairs []string
	for _, field := range fields {
		// A string always fits into JSON.
		key, _ := json.Marshal(field.Key)
		value, _ := json.Marshal(field.Value) // This value can always be encoded.
		pairs = append(pairs, string(key)+":"+string(value))
	}
	return "{" + strings.Join(pairs, ",") + "}"
}
