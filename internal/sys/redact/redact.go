// Package redact keeps secrets out of output.
package redact

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"io"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// Mask stands in for a secret.
const Mask = "[hidden]"

// minLength keeps a value such as "1" from garbling every line.
const minLength = 4

// URLs removes user names and passwords from the URLs in a text.
func URLs(text string) string {
	if !strings.Contains(text, "@") {
		return text
	}
	// A URL that was taken for a path has one slash.
	return regexp.MustCompile(`(https?://?)[^/\s]+@`).ReplaceAllString(text, "$1")
}

// LooksSecret reports whether a variable's or a flag's name suggests a credential.
func LooksSecret(name string) bool {
	name = strings.ToLower(name)
	for _, harmless := range []string{"ttl", "name", "namespace", "file", "path", "dir"} {
		if strings.HasSuffix(name, harmless) {
			return false
		}
	}
	return slices.ContainsFunc([]string{"secret", "password", "passwd", "token", "credential", "private", "api_key", "api-key", "apikey"},
		func(word string) bool { return strings.Contains(name, word) })
}

// Secrets is a growing set of values to mask. Its zero value is empty, and it is safe for concurrent use.
type Secrets struct {
	mu       sync.RWMutex
	forms    []string
	replacer *strings.Replacer
}

// Add masks values from now on: as they are, line by line, escaped as in JSON, and on both sides of base64.
func (s *Secrets) Add(values ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, value := range values {
		if len(value) < minLength || value == "true" || value == "false" {
			continue
		}
		decoded, err := base64.StdEncoding.DecodeString(value)
		if err != nil {
			decoded = nil
		}
		for _, text := range []string{value, string(decoded), base64.StdEncoding.EncodeToString([]byte(value))} {
			quoted, _ := json.Marshal(text)
			for _, form := range append(strings.Split(text, "\n"), string(quoted[1:len(quoted)-1])) {
				if form = strings.TrimSpace(form); len(form) >= minLength {
					s.forms = append(s.forms, form)
				}
			}
		}
	}
	// The longest goes first, so that a secret that starts with another is masked whole.
	slices.SortFunc(s.forms, func(a, b string) int { return len(b) - len(a) })
	var pairs []string
	for _, form := range s.forms {
		pairs = append(pairs, form, Mask)
	}
	s.replacer = strings.NewReplacer(pairs...)
}

// Hide returns text with the secrets masked.
func (s *Secrets) Hide(text string) string {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if len(s.forms) == 0 {
		return text
	}
	return s.replacer.Replace(text)
}

// HideArgs is Hide for a command's arguments. It also masks the value of a flag whose name suggests a credential.
func (s *Secrets) HideArgs(args []string) []string {
	hidden := make([]string, len(args))
	for i, arg := range args {
		flag, _, inline := strings.Cut(arg, "=")
		switch isFlag := strings.HasPrefix(arg, "-"); {
		case isFlag && inline && LooksSecret(flag):
			hidden[i] = flag + "=" + Mask
		case !isFlag && i > 0 && !strings.Contains(args[i-1], "=") && LooksSecret(args[i-1]):
			hidden[i] = Mask
		default:
			hidden[i] = s.Hide(URLs(arg))
		}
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
