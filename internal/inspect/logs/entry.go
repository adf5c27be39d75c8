package logs

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// The levels of an entry. A line in no known format has none.
const (
	Info    = "info"
	Warning = "warning"
	Error   = "error"
)

// Entry is one thing that a controller has logged, which may have taken several lines.
type Entry struct {
	At       time.Time `json:"time"`
	Provider string    `json:"provider"`
	// Level is Error also for an Info line that carries an error, as controllers log what they will try again.
	Level   string  `json:"level,omitempty"`
	Message string  `json:"message"`
	Error   string  `json:"error,omitempty"`
	Fields  []Field `json:"fields,omitempty"`
	// Rest holds the lines that came after it, such as a stack.
	Rest string `json:"rest,omitempty"`
}

// Field is a key and its value. An object's name is NAMESPACE/NAME in every format.
type Field struct {
	Key   string `json:"key"`
	Value string `json:"value"`
}

// Field returns the value of a key, or "".
func (e *Entry) Field(key string) string {
	if i := slices.IndexFunc(e.Fields, func(f Field) bool { return f.Key == key }); i >= 0 {
		return e.Fields[i].Value
	}
	return ""
}

// Object names an object in an entry. Any part may be empty.
type Object struct{ Kind, Namespace, Name string }

// Reconciled returns the object whose reconcile or event has logged the entry, as far as it says. Cluster API's
// controllers give the name only under the kind's key, and an event recorder only under `object`.
func (e *Entry) Reconciled() (o Object) {
	if recorded := e.Field("object"); strings.HasPrefix(recorded, "{") && e.Field("controllerKind") == "" {
		_ = json.Unmarshal([]byte(recorded), &o) // What is malformed names nothing.
		return o
	}

	o.Kind = e.Field("controllerKind")
	namespace, name := path.Split(cmp.Or(e.Field("name"), e.Field(o.Kind)))
	o.Namespace, o.Name = cmp.Or(e.Field("namespace"), strings.TrimSuffix(namespace, "/")), name
	return o
}

// EndsReconcile reports whether the entry is controller-runtime's for an error that a reconcile has returned.
func (e *Entry) EndsReconcile() bool { return e.Message == "Reconciler error" }

// Summary returns the message and the error.
func (e *Entry) Summary() string {
	if e.Error == "" {
		return e.Message
	}
	return e.Message + ": " + e.Error
}

// String returns the entry with its error right after the message, where the controller may have put it last.
func (e *Entry) String() string {
	var text strings.Builder
	text.WriteString(e.Summary())
	for _, field := range e.Fields {
		if field.Value == "" || strings.ContainsAny(field.Value, " \t\n") {
			field.Value = strconv.Quote(field.Value)
		}
		fmt.Fprintf(&text, "  %s=%s", field.Key, field.Value)
	}
	return strings.TrimRight(text.String()+"\n"+e.Rest, "\n")
}

// Line returns String after the entry's time, its provider in a column of some width, and its level's letter.
func (e *Entry) Line(width int) string {
	return fmt.Sprintf("%s %-*s %s %s", e.At.Local().Format("01-02 15:04:05.000"), width, e.Provider, strings.ToUpper((e.Level + " ")[:1]), e)
}

var (
	klogHeader = regexp.MustCompile(`^([IWEF])\d{4} [\d:.]+ +\d+ ([^ \]]+)\] ?`)
	// zapHeader matches the time and the level of zap's console format.
	zapHeader = regexp.MustCompile(`^\d[^\t]*\t(?:\x1b\[\d+m)?(?i:(debug|info|warn|error|dpanic|panic|fatal|level\(-\d+\)))(?:\x1b\[0m)?\t`)
)

// levelOf returns the level for a letter of klog or a word of zap.
func levelOf(word string) string {
	switch strings.ToLower(word) {
	case "w", "warn", "warning":
		return Warning
	case "e", "f", "error", "dpanic", "panic", "fatal":
		return Error
	}
	return Info
}

// isCrash reports whether a line is the first of those with which Go ends a program.
func isCrash(line string) bool {
	return strings.HasPrefix(line, "panic: ") || strings.HasPrefix(line, "fatal error: ")
}

// isHeaded reports whether a line starts an entry in a known format.
func isHeaded(line string) bool {
	return strings.HasPrefix(line, `{"`) || isCrash(line) || klogHeader.MatchString(line) || zapHeader.MatchString(line)
}

// parse reads an entry's lines, in klog's text format, as JSON, or in zap's console format.
func parse(text string) (e Entry) {
	first, rest, _ := strings.Cut(text, "\n")
	if header := klogHeader.FindStringSubmatch(first); header != nil {
		e.Level = levelOf(header[1])
		e.readKlog(text[len(header[0]):])
		e.add("caller", header[2])
	} else if header := zapHeader.FindStringSubmatch(first); header != nil {
		e.Level, e.Rest = levelOf(header[1]), rest
		e.readZap(strings.Split(first[len(header[0]):], "\t"))
	} else {
		e = Entry{Level: Info, Rest: rest}
		if !e.readJSON(first) || e.Message == "" {
			e = Entry{Message: first, Rest: rest}
		}
	}

	if e.Error != "" || isCrash(first) {
		e.Level = Error
	}
	return e
}

// add takes one key of any format.
func (e *Entry) add(key, value string) {
	switch key {
	case "err", "error":
		if value != "null" && value != "<nil>" {
			e.Error = value
		}
	case "stacktrace":
		e.Rest = value
	default:
		e.Fields = append(e.Fields, Field{key, value})
	}
}

// readKlog reads `"message" key="value" …`, or a message with no keys.
func (e *Entry) readKlog(text string) {
	if !strings.HasPrefix(text, `"`) {
		e.Message, e.Rest, _ = strings.Cut(text, "\n")
		return
	}

	e.Message, text = klogValue(text)
	for strings.HasPrefix(text, " ") {
		key, after, found := strings.Cut(text[1:], "=")
		// A word that ends in = is no key, and may be a secret in base64.
		hasValue := after != "" && !strings.ContainsRune("= \n", rune(after[0]))
		if !found || !hasValue || strings.Contains(key, "\n") {
			break
		}
		var value string
		value, text = klogValue(after)
		e.add(key, value)
	}

	// A message that only starts with a quote goes on after it.
	more, rest, _ := strings.Cut(text, "\n")
	e.Message, e.Rest = e.Message+more, e.Rest+rest
}

// klogValue splits off a value: a quoted one, several lines between < and >, JSON, or a word.
func klogValue(text string) (value, rest string) {
	if quoted, err := strconv.QuotedPrefix(text); err == nil {
		value, _ = strconv.Unquote(quoted) // It has been parsed as a quoted string.
		return value, text[len(quoted):]
	}
	if lines, isBlock := strings.CutPrefix(text, "<\n\t"); isBlock {
		lines, rest, _ = strings.Cut(lines, "\n >")
		return strings.ReplaceAll(lines, "\n\t", "\n"), rest
	}
	if strings.HasPrefix(text, "{") || strings.HasPrefix(text, "[") {
		var raw json.RawMessage
		if json.NewDecoder(strings.NewReader(text)).Decode(&raw) == nil {
			return plain(raw), text[len(raw):]
		}
	}
	end := strings.IndexAny(text+" ", " \n")
	return text[:end], text[end:]
}

// readZap reads the columns after the level: the logger and the caller if there are any, the message, and the keys.
func (e *Entry) readZap(columns []string) {
	last := len(columns) - 1
	if last > 0 && e.readJSON(columns[last]) {
		last--
	}
	e.Message = columns[last]
	if last > 0 {
		e.add("logger", strings.Join(columns[:last], " "))
	}
}

// readJSON takes the keys of an object in their order, and reports whether the text is one.
func (e *Entry) readJSON(text string) bool {
	if !strings.HasPrefix(text, "{") || !json.Valid([]byte(text)) {
		return false
	}

	// The text is valid, so the decoder does not fail.
	decoder := json.NewDecoder(strings.NewReader(text))
	_, _ = decoder.Token() // This is the opening brace.
	for decoder.More() {
		var raw json.RawMessage
		key, _ := decoder.Token()
		_ = decoder.Decode(&raw)
		switch value := plain(raw); key {
		case "msg", "message":
			e.Message = value
		case "level":
			e.Level = levelOf(value)
		case "ts", "time":
		default:
			e.add(fmt.Sprint(key), value)
		}
	}
	return true
}

// plain returns a JSON value as klog's text format would give it.
func plain(raw json.RawMessage) string {
	var text string
	if raw[0] == '"' && json.Unmarshal(raw, &text) == nil {
		return text
	}
	var object struct{ Name, Namespace string }
	decoder := json.NewDecoder(strings.NewReader(string(raw)))
	decoder.DisallowUnknownFields()
	if decoder.Decode(&object) == nil && object.Name != "" {
		return strings.TrimPrefix(object.Namespace+"/"+object.Name, "/")
	}
	return string(raw)
}
