package redact

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// The parts of a name, in lower case, that tell whether its value is a credential.
var (
	secretParts = []string{
		"secret", "password", "passwd", "passphrase", "token", "credential",
		"privatekey", "apikey", "accesskey", "authkey", "licensekey", "encryptionkey", "signingkey",
	}
	secretWords     = []string{"pass", "pwd", "pat", "creds"}
	harmlessEndings = []string{"ttl", "name", "namespace", "file", "path", "dir", "timeout"}
)

// LooksSecret reports whether the name of a variable, a flag or a linker's symbol suggests a credential.
func LooksSecret(name string) bool {
	// A symbol starts with its package's path.
	name = name[strings.LastIndex(name, "/")+1:]
	words := strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return !unicode.IsLetter(r) })
	joined := strings.Join(words, "")
	if slices.ContainsFunc(harmlessEndings, func(ending string) bool { return strings.HasSuffix(joined, ending) }) {
		return false
	}
	return slices.ContainsFunc(secretParts, func(part string) bool { return strings.Contains(joined, part) }) ||
		len(words) > 1 && slices.Contains(secretWords, words[len(words)-1])
}

// URLs removes user names and passwords from the URLs in a text.
func URLs(text string) string {
	if !strings.Contains(text, "@") {
		return text
	}
	// A URL that was taken for a path has one slash.
	return regexp.MustCompile(`(https?://?)[^/\s]+@`).ReplaceAllString(text, "$1")
}

// passwordsInURLs returns the password of each URL in a text.
func passwordsInURLs(text string) (passwords []string) {
	if !strings.Contains(text, "@") || !strings.Contains(text, "://") {
		return nil
	}
	for _, match := range regexp.MustCompile(`://[^/\s:@]*:([^/\s]+)@`).FindAllStringSubmatch(text, -1) {
		passwords = append(passwords, match[1])
	}
	return passwords
}

// isPlainURL reports whether a text is a web address with no place for a credential: no user, no query, and no part of
// its path long enough to be a token.
func isPlainURL(text string) bool {
	const shortestToken = 16
	parsed, err := url.Parse(text)
	return err == nil && (parsed.Scheme == "http" || parsed.Scheme == "https") && parsed.Host != "" &&
		parsed.User == nil && !strings.ContainsAny(text, "?# ") &&
		!slices.ContainsFunc(strings.Split(parsed.Path, "/"), func(part string) bool { return len(part) >= shortestToken })
}
