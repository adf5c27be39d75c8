package files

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
	LogMegabytes = 10
	LogBackups   = 1
)

// AppendLog returns a writer that adds to a log, which only its owner can read.
func AppendLog(path string) io.WriteCloser {
	return &lumberjack.Logger{Filename: path, MaxSize: LogMegabytes, MaxBackups: LogBackups}
}

// LogReader reads a log from its oldest line, and goes on with the lines that are added later.
type LogReader struct {
	path string
	// files are open from the start, since the writer may rename or delete them. The first is being read.
	files      []*os.File
	buffer     *bufio.Reader
	unfinished string
}

// OpenLog returns a reader of a log that need not exist yet.
func OpenLog(path string) *LogReader {
	r := &LogReader{path: path, buffer: bufio.NewReaderSize(nil, 64<<10)}
	r.addNewFiles()
	return r
}

// Line returns the next whole line without its end, or false if there is none for now.
func (r *LogReader) Line() (string, bool) {
	for {
		if len(r.files) > 0 {
			text, err := r.buffer.ReadString('\n')
			text, r.unfinished = r.unfinished+text, ""
			if err == nil {
				return text[:len(text)-1], true
			}
			r.unfinished = text
		}

		switch {
		case len(r.files) > 1:
			_ = r.files[0].Close() // Nothing is lost if that fails.
			r.files, r.unfinished = r.files[1:], ""
			r.buffer.Reset(r.files[0])
		case !r.addNewFiles():
			return "", false
		}
	}
}

// addNewFiles opens the files that the writer has begun since the last that is open, and reports whether there are any.
// That one is then read once more, for its last lines.
func (r *LogReader) addNewFiles() bool {
	var last *os.File
	if len(r.files) > 0 {
		last = r.files[len(r.files)-1]
	}
	if now, err := os.Stat(r.path); err != nil || isFile(last, now) {
		return false
	}
	current, err := os.Open(r.path)
	if err != nil {
		return false
	}

	r.files = append(r.files, r.openBackups(last, current)...)
	r.files = append(r.files, current)
	if last == nil {
		r.buffer.Reset(r.files[0])
	}
	return true
}

// openBackups opens the backups that were written after one file and before another. The first may be nil, or deleted.
func (r *LogReader) openBackups(after, before *os.File) (opened []*os.File) {
	folder, name := filepath.Split(r.path)
	entries, _ := os.ReadDir(folder) // A folder that has gone has no backups.

	// A backup has the time of its end in its name, so the folder's order is that of the lines.
	var paths []string
	for _, entry := range entries {
		info, err := entry.Info()
		if err != nil || !strings.HasPrefix(entry.Name(), strings.TrimSuffix(name, filepath.Ext(name))+"-") {
			continue
		}
		if isFile(before, info) {
			break
		}
		paths = append(paths, folder+entry.Name())
		if isFile(after, info) {
			paths = nil
		}
	}

	for _, path := range paths {
		if file, err := os.Open(path); err == nil {
			opened = append(opened, file)
		}
	}
	return opened
}

// isFile reports whether an open file, which may be nil, is the one that is described.
func isFile(open *os.File, described os.FileInfo) bool {
	info, err := open.Stat()
	return err == nil && os.SameFile(info, described)
}

// Close closes the files.
func (r *LogReader) Close() {
	for _, file := range r.files {
		_ = file.Close() // Nothing is lost if that fails.
	}
	r.files = nil
}
