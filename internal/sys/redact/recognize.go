package redact

import (
	"regexp"
	"slices"
	"strings"
	"sync"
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
	// publicEndings end the keys of a Secret that go with a credential, and are none themselves.
	publicEndings = []string{
		"name", "namespace", "region", "zone", "location", "format", "type", "version", "description", "expiration",
		"host", "server", "endpoint", ".crt", ".pub",
	}
)

// flagName matches the name of a flag at the start of an argument.
var flagName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^--?[\w.-]+=|^--[a-z-]+$`) })

// looksPublic reports whether the key of a Secret suggests that its value is no credential.
func looksPublic(key string) bool {
	return slices.ContainsFunc(publicEndings, func(ending string) bool { return strings.HasSuffix(strings.ToLower(key), ending) })
}

// LooksSecret reports whether the name of a variable, a flag or a linker's symbol suggests a credential.
func LooksSecret(name string) bool {
	// A symbol starts with its package's path.
	name = name[strings.LastIndex(name, "/")+1:]
	words := strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return !unicode.IsLetter(r) })
	joined := strings.Join(words, "")
	if slices.ContainsFunc(harmlessEndings, func(ending string) bool { return strings.HasSuffix(joined, ending) }) {
		return false
	}
	endsInSecretWord := len(words) > 1 && slices.Contains(secretWords, words[len(words)-1])
	return slices.ContainsFunc(secretParts, func(part string) bool { return strings.Contains(joined, part) }) || endsInSecretWord
}

// credentialsInHeaders returns the values of those HTTP headers in a command that carry credentials.
func credentialsInHeaders(text string) (found []string) {
	if !strings.Contains(text, ":") {
		return nil
	}
	header := regexp.MustCompile(`(?i)(authorization|\w+-[\w-]+): +(?:(?:bearer|basic|token) +)?([^\s"']+)`)
	for _, match := range header.FindAllStringSubmatch(text, -1) {
		name := strings.ToLower(match[1])
		isSecret := strings.HasSuffix(name, "authorization") || LooksSecret(name)
		if isSecret && !isReference(match[2]) {
			found = append(found, match[2])
		}
	}
	return found
}

// isReference reports whether a shell or the kubelet will put something else in a value's place.
func isReference(value string) bool {
	return strings.HasPrefix(value, "$") && regexp.MustCompile(`^\$([({]|[A-Z_][A-Z\d_]*$)`).MatchString(value)
}
