package compile

import (
	"regexp"
	"strings"

	"github.com/pkg/errors"
)

// ReplaceWords returns linker flags with each word replaced. change is given the word as it is typed, and without its
// quotes. The go command knows quotes only around a whole word, and no escapes.
func ReplaceWords(flags string, change func(typed, word string) string) string {
	return regexp.MustCompile(`'[^']*'|"[^"]*"|\S+`).ReplaceAllStringFunc(flags, func(typed string) string {
		if last := len(typed) - 1; last > 0 && strings.IndexAny(typed, `'"`) == 0 && typed[last] == typed[0] {
			return change(typed, typed[1:last])
		}
		return change(typed, typed)
	})
}

// Words returns the words of linker flags or of GOFLAGS, without their quotes.
func Words(flags string) (words []string) {
	ReplaceWords(flags, func(typed, word string) string {
		words = append(words, word)
		return typed
	})
	return words
}

// QuoteWord returns a word as linker flags must have it.
func QuoteWord(word string) (string, error) {
	switch {
	case !strings.Contains(word, "'"):
		return "'" + word + "'", nil
	case !strings.Contains(word, `"`):
		return `"` + word + `"`, nil
	case strings.ContainsAny(word, " \t\r\n") || strings.IndexAny(word, `'"`) == 0:
		return "", errors.New("the go command cannot take a value with a space and both kinds of quotes; set `base64` for it")
	}
	return word, nil
}
