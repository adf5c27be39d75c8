// Package redact keeps secrets out of output.
package redact

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"

	"github.com/kballard/go-shellquote"
)

// Mask stands in for a secret.
const Mask = "[hidden]"

// minLength keeps a value such as "1" from garbling every line.
const minLength = 4

// Secrets is a growing set of values to mask. Its zero value is empty, and it is safe for concurrent use.
type Secrets struct {
	mu    sync.Mutex
	forms map[string]bool
	// replacer is nil until it is needed after an addition.
	replacer *strings.Replacer
	shared   shared
}

// Add masks values from now on: as they are, line by line, escaped as in JSON and Go, and on both sides of base64.
// In a value that is a file of settings, it also masks each credential on its own. A URL with no credential stays readable.
func (s *Secrets) Add(values ...string) {
	for _, value := range values {
		if len(value) < minLength || value == "true" || value == "false" {
			continue
		}
		decoded, err := base64.StdEncoding.DecodeString(value)
		if err != nil {
			decoded = nil
		}
		s.addForm(base64.StdEncoding.EncodeToString([]byte(value)))
		for _, text := range []string{value, string(decoded)} {
			quoted, _ := json.Marshal(text)
			for _, escaped := range []string{string(quoted), strconv.Quote(text)} {
				s.addForm(escaped[1 : len(escaped)-1])
			}
			for line := range strings.Lines(text) {
				s.addForm(line)
				if end := strings.IndexAny(line, ":="); end > 0 && LooksSecret(line[:end]) {
					s.addForm(strings.Trim(line[end+1:], " \t\r\n\"',"))
				}
			}
			for _, credential := range credentialsInURLs(text) {
				s.addForm(credential)
			}
		}
	}
}

func (s *Secrets) addForm(form string) {
	if form = strings.TrimSpace(form); len(form) < minLength || isPlainURL(form) {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.store(form)
}

// store adds a form as it is. The caller holds the mutex.
func (s *Secrets) store(form string) {
	if s.forms == nil {
		s.forms = map[string]bool{}
	}
	s.forms[form], s.replacer = true, nil
}

// AddNamed masks a value if its name suggests a credential, and otherwise only the credentials of any URL in it.
func (s *Secrets) AddNamed(name, value string) {
	// A number this short is a count or a port.
	if _, err := strconv.ParseUint(value, 10, 16); LooksSecret(name) && err != nil {
		s.Add(value)
	}
	s.Add(credentialsInURLs(value)...)
}

// AddArgs is AddNamed for each URL, HTTP header, NAME=VALUE and -NAME VALUE among a command's arguments.
func (s *Secrets) AddArgs(args []string) {
	for i, arg := range args {
		s.addArgument("", arg)
		s.Add(credentialsInHeaders(arg)...)

		if i > 0 && strings.HasPrefix(args[i-1], "-") && !strings.Contains(args[i-1], "=") && !strings.HasPrefix(arg, "-") {
			s.addArgument(args[i-1], arg)
		}

		// The value may be an assignment itself, as in -X=NAME=VALUE.
		for name, value, found := strings.Cut(arg, "="); found; name, value, found = strings.Cut(value, "=") {
			s.addArgument(name, value)
		}
	}
}

func (s *Secrets) addArgument(name, value string) {
	if !isReference(value) {
		s.AddNamed(name, value)
	}
}

// AddCommandLine is AddArgs for arguments in one text, with quotes as a shell has them.
func (s *Secrets) AddCommandLine(text string) {
	s.AddArgs(strings.Fields(strings.NewReplacer(`"`, "", "'", "", ";", " ").Replace(text)))
	s.Add(credentialsInHeaders(text)...)
	quoted, _ := shellquote.Split(text) // It returns the words before an open quote.
	s.AddArgs(quoted)
}

// Hide returns text with the secrets masked.
func (s *Secrets) Hide(text string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.learnFrom(text)

	if s.replacer == nil {
		// The longest goes first, so that a secret that starts with another is masked whole.
		var pairs []string
		for _, form := range slices.SortedFunc(maps.Keys(s.forms), func(a, b string) int { return len(b) - len(a) }) {
			pairs = append(pairs, form, Mask)
		}
		s.replacer = strings.NewReplacer(pairs...)
	}
	return s.replacer.Replace(text)
}

// OneLine makes text from a cluster fit for a terminal: masked, on one line, and with no control character. The mask
// comes first, since a secret whose spaces were changed would not be recognised.
func (s *Secrets) OneLine(text string) string {
	isGap := func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }
	return strings.Join(strings.FieldsFunc(s.Hide(text), isGap), " ")
}

// HideArgs adds the credentials among a command's arguments, and returns the arguments with all secrets masked.
func (s *Secrets) HideArgs(args []string) []string {
	s.AddArgs(args)
	hidden := make([]string, len(args))
	for i, arg := range args {
		hidden[i] = s.Hide(URLs(arg))
	}
	return hidden
}

// Writer masks secrets on their way to another writer. It holds back an unfinished line, which may end in half a secret.
type Writer struct {
	Secrets *Secrets
	To      io.Writer

	mu      sync.Mutex
	pending []byte
}

func (w *Writer) Write(data []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.pending = append(w.pending, data...)
	return len(data), w.emit(bytes.LastIndexAny(w.pending, "\r\n") + 1)
}

// Flush writes an unfinished last line.
func (w *Writer) Flush() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.emit(len(w.pending))
}

func (w *Writer) emit(length int) error {
	if length == 0 {
		return nil
	}
	_, err := io.WriteString(w.To, w.Secrets.Hide(string(w.pending[:length])))
	w.pending = w.pending[length:]
	return err
}
