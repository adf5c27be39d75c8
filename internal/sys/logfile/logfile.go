// Package logfile writes and reads logs of a bounded size, in the layout that the API server uses too.
package logfile

import (
	"bufio"
	"io"
	"os"
	"path/filepath"
	"strings"

	"gopkg.in/natefinch/lumberjack.v2"
)

// A log is a file of at most Megabytes, and as many earlier ones as Backups.
const (
	Megabytes = 10
	Backups   = 1
)

// Append returns a writer that adds to a log, which only its owner can read.
func Append(path string) io.WriteCloser {
	return &lumberjack.Logger{Filename: path, MaxSize: Megabytes, MaxBackups: Backups}
}

// Reader reads a log from its oldest line, and goes on with the lines that are added later.
type Reader struct {
	path string
	// files are open from the start, since the writer may rename or delete them. The first is being read.
	files      []*os.File
	buffer     *bufio.Reader
	unfinished string
}

// Open returns a reader of a log that need not exist yet.
func Open(path string) *Reader {
	r := &Reader{path: path, buffer: bufio.NewReaderSize(nil, 64<<10)}

	// A backup has the time of its end in its name, so the folder's order is that of the lines.
	folder, name := filepath.Split(path)
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), strings.TrimSuffix(name, filepath.Ext(name))+"-") {
			r.add(folder + entry.Name())
		}
	}
	r.add(path)
	return r
}

// add puts a file at the end of those to read, if it exists.
func (r *Reader) add(path string) {
	if file, err := os.Open(path); err == nil {
		if r.files = append(r.files, file); len(r.files) == 1 {
			r.buffer.Reset(file)
		}
	}
}

// Line returns the next whole line without its end, or false if there is none for now.
func (r *Reader) Line() (string, bool) {
	for {
		if len(r.files) > 0 {
			text, err := r.buffer.ReadString('\n')
			if text, r.unfinished = r.unfinished+text, ""; err == nil {
				return text[:len(text)-1], true
			}
			r.unfinished = text
		}

		switch {
		case len(r.files) > 1:
			_ = r.files[0].Close()
			r.files, r.unfinished = r.files[1:], ""
			r.buffer.Reset(r.files[0])
		case !r.addNewFile():
			return "", false
		}
	}
}

// addNewFile reports whether the writer has begun another file. The one before is then read once more, for its last lines.
func (r *Reader) addNewFile() bool {
	now, err := os.Stat(r.path)
	if err != nil {
		return false
	}
	known := len(r.files)
	if known > 0 {
		if open, err := r.files[known-1].Stat(); err != nil || os.SameFile(open, now) {
			return false
		}
	}
	r.add(r.path)
	return len(r.files) > known
}

// Close closes the files.
func (r *Reader) Close() {
	for _, file := range r.files {
		_ = file.Close()
	}
	r.files = nil
}
