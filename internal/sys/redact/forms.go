package redact

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// formsOf returns the ways in which a program may print a value or a part of it. A value in base64 is also taken
// decoded, and a value that is a file of settings also gives each of its credentials.
func formsOf(value string) []string {
	if !isWorthMasking(value) {
		return nil
	}

	texts := []string{value, strings.TrimSpace(value)}
	if decoded, err := base64.StdEncoding.DecodeString(value); err == nil {
		texts = append(texts, string(decoded))
	}
	forms := []string{
		base64.StdEncoding.EncodeToString([]byte(value)),
		// This is how Go's %v prints the data of a Secret.
		strings.Trim(fmt.Sprintf("%d", []byte(value)), "[]"),
	}
	for _, text := range slices.Compact(texts) {
		for _, part := range append(partsOf(text), text) {
			forms = append(forms, spellingsOf(part)...)
		}
	}
	return forms
}

// spellingsOf returns a text as it is, and escaped for JSON, for Go and for a URL.
func spellingsOf(text string) []string {
	if !isWorthMasking(text) {
		return nil
	}
	inJSON, _ := json.Marshal(text) // A string always fits.
	inGo := strconv.Quote(text)
	return []string{text, string(inJSON[1 : len(inJSON)-1]), inGo[1 : len(inGo)-1], url.QueryEscape(text)}
}

var (
	// quotedAssignment matches "NAME": "VALUE" in JSON, which may have all its keys on one line.
	quotedAssignment = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`"([\w.-]+)"\s*:\s*("(?:[^"\\]|\\.)*")`) })
	// encodedKey matches a word that is too long to be anything but a key or a token.
	encodedKey = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[A-Za-z0-9+/]{40,}=*`) })
)

// partsOf returns the pieces of a text that may be printed on their own: its long lines, and the credentials in it.
func partsOf(text string) []string {
	parts := credentialsInURLs(text)
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		if len(line) >= longLength {
			parts = append(parts, line)
		}

		if end := strings.IndexAny(line, ":="); end > 0 {
			value := strings.Trim(line[end+1:], " \t\"',")
			if LooksSecret(line[:end]) || encodedKey().FindString(value) == value {
				parts = append(parts, value)
			}
		}
	}

	if strings.Contains(text, `"`) {
		for _, match := range quotedAssignment().FindAllStringSubmatch(text, -1) {
			var value string
			isSecret := LooksSecret(match[1]) || match[1] == "auth"
			if json.Unmarshal([]byte(match[2]), &value) == nil && isSecret {
				parts = append(parts, value)
				parts = append(parts, partsOf(value)...)
			}
		}
	}
	return parts
}

// isWorthMasking reports whether a text could be a secret. A URL with no credential stays readable.
func isWorthMasking(text string) bool {
	return len(text) >= minLength && text != "true" && text != "false" && !strings.Contains(Mask, text) && !isPlainURL(text)
}
