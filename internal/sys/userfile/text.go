package userfile

import (
	"bytes"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
)

// decodeText returns the file as UTF-8 with no byte order mark and with Unix line ends.
func (f *File) decodeText(data []byte) (string, error) {
	if order, isUTF16 := utf16Order(data); isUTF16 {
		decoded, err := unicode.UTF16(order, unicode.IgnoreBOM).NewDecoder().Bytes(data)
		if err != nil || len(data)%2 != 0 {
			return "", f.line(0).Errorf("the file is broken UTF-16; save it as UTF-8")
		}
		data = decoded
	}
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimLeft(string(data), "\ufeff"))
	// Some Windows tools end a file with Ctrl-Z.
	text = strings.TrimSuffix(text, "\x1a")
	number := 0
	for line := range strings.Lines(text) {
		number++
		if !utf8.ValidString(line) || strings.ContainsRune(line, 0) {
			return "", f.line(number).Errorf("this line is not UTF-8 text; save the file as UTF-8")
		}
		if strings.HasPrefix(strings.TrimLeft(line, " \t-"), "\u00a0") || strings.Contains(line, ":\u00a0") {
			return "", f.line(number).Errorf("this line has a no-break space, as text copied from a web page does; replace it with a plain space")
		}
	}
	return text, nil
}

// utf16Order goes by the byte order mark or, without one, by the zero byte of a first ASCII character.
func utf16Order(data []byte) (unicode.Endianness, bool) {
	switch {
	case len(data) < 2:
	case bytes.HasPrefix(data, []byte{0xff, 0xfe}), data[0] != 0 && data[1] == 0:
		return unicode.LittleEndian, true
	case bytes.HasPrefix(data, []byte{0xfe, 0xff}), data[0] == 0 && data[1] != 0:
		return unicode.BigEndian, true
	}
	return unicode.BigEndian, false
}
