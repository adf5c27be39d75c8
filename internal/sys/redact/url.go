package redact

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// shortestToken is the length from which a part of a URL may be a credential, whatever its name.
const shortestToken = 16

// publicParameters are those that kustomize takes in a remote's URL.
var publicParameters = []string{"ref", "version", "submodules", "timeout"}

// urlWithQuery matches a URL up to its query, and the query without any punctuation of the sentence around it. A URL
// that was taken for a path has one slash.
var urlWithQuery = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(https?:/[^\s"'?]+\?)([^\s"']*[^\s"':;,)])`)
})

// URLs removes user names and passwords from the URLs in a text, and masks the values in their queries.
func URLs(text string) string {
	text = WithoutUsers(text)
	if !strings.Contains(text, "?") {
		return text
	}

	return urlWithQuery().ReplaceAllStringFunc(text, func(address string) string {
		address, query, _ := strings.Cut(address, "?")
		parameters := strings.Split(query, "&")
		for i, parameter := range parameters {
			if name, _, hasValue := strings.Cut(parameter, "="); !hasValue {
				parameters[i] = Mask
			} else if !slices.Contains(publicParameters, name) {
				parameters[i] = name + "=" + Mask
			}
		}
		return address + "?" + strings.Join(parameters, "&")
	})
}

// WithoutUsers removes user names and passwords from the URLs in a text.
func WithoutUsers(text string) string {
	if !strings.Contains(text, "@") {
		return text
	}
	return regexp.MustCompile(`(https?://?)[^/\s]+@`).ReplaceAllString(text, "$1")
}

// credentialsInURLs returns the passwords of the URLs in a text, and those values in their queries that look like
// credentials. The other values are words such as "json", which must stay readable elsewhere.
func credentialsInURLs(text string) (found []string) {
	if !strings.Contains(text, "://") {
		return nil
	}
	if strings.Contains(text, "@") {
		for _, match := range regexp.MustCompile(`://[^/\s:@]*:([^/\s]+)@`).FindAllStringSubmatch(text, -1) {
			found = append(found, match[1])
		}
	}

	for _, match := range urlWithQuery().FindAllStringSubmatch(text, -1) {
		for parameter := range strings.SplitSeq(match[2], "&") {
			name, value, _ := strings.Cut(parameter, "=")
			isNamed := LooksSecret(name) || slices.Contains([]string{"key", "sig", "auth"}, strings.ToLower(name))
			looksLikeToken := len(value) >= shortestToken && !slices.Contains(publicParameters, name)
			if isNamed || looksLikeToken {
				decoded, _ := url.QueryUnescape(value)
				found = append(found, value, decoded)
			}
		}
	}
	return found
}

// isPlainURL reports whether a text is a web address with no place for a credential: no user, no query, and no part of
// its path long enough to be a token.
func isPlainURL(text string) bool {
	parsed, err := url.Parse(text)
	if err != nil || !slices.Contains([]string{"http", "https"}, parsed.Scheme) {
		return false
	}
	hasToken := slices.ContainsFunc(strings.Split(parsed.Path, "/"), func(part string) bool { return len(part) >= shortestToken })
	return parsed.Host != "" && parsed.User == nil && !strings.ContainsAny(text, "?# ") && !hasToken
}
