package userfile

import (
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// decodeText returns the file as UTF-8 with Unix line ends. It is UTF-8 unless a byte order mark says UTF-16.
func (f *File) decodeText(data []byte) (string, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return "", err
	}
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data))
	number := 0
	for line := range strings.Lines(text) {
		number++
		// A file that ends in the middle of a character decodes to one that ends in the replacement character.
		if !utf8.ValidString(line) || strings.ContainsRune(line, 0) || strings.HasSuffix(line, "\ufffd") {
			return "", f.errorAt(number, "this line is not UTF-8 text", "save the file as UTF-8")
		}
		if strings.HasPrefix(strings.TrimLeft(line, " \t-"), "\u00a0") || strings.Contains(line, ":\u00a0") {
			const message = "this line has a no-break space, as text copied from a web page does"
			return "", f.errorAt(number, message, "replace it with a plain space")
		}
	}
	return text, nil
}
