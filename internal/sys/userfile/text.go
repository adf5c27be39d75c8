package userfile

import (
	"bytes"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
)

// The limits on the size of a file. They are many times that of the largest known.
const (
	// MaxSettings is for settings, provider files and metadata.
	MaxSettings = 1 * files.MiB
	// MaxTemplate is for cluster templates and ClusterClasses.
	MaxTemplate = 16 * files.MiB
	// MaxManifest is for any other file, and for a chart's output.
	MaxManifest = 32 * files.MiB
)

// ReadText reads a file within a limit, and returns its Text.
func ReadText(path string, limit int64) ([]byte, error) {
	data, err := files.Read(path, limit)
	if err != nil {
		return nil, err
	}
	return Text(path, data)
}

// Text returns a file's content as UTF-8 with Unix line ends. It is UTF-8 unless a byte order mark says UTF-16.
func Text(path string, data []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, err
	}
	// The last is where one file was appended to another.
	for _, lineEnd := range []string{"\r\n", "\r", "\n\ufeff"} {
		if bytes.Contains(text, []byte(lineEnd)) {
			text = bytes.ReplaceAll(text, []byte(lineEnd), []byte("\n"))
		}
	}
	number := 0
	for line := range bytes.Lines(text) {
		number++
		// A file that ends in the middle of a character decodes to one that ends in the replacement character.
		if !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 || bytes.HasSuffix(line, []byte("\ufffd")) {
			at := finding.Position{File: path, Line: number}
			return nil, finding.New(at, "this line is not UTF-8 text", "save the file as UTF-8")
		}
	}
	return text, nil
}
