package build

import (
	"io"
	"os"
	"path/filepath"
	"regexp"
)

// position matches the file at the start of a compiler's message, which is indented if it adds to another.
var position = regexp.MustCompile(`^\s*([^:\n]+):\d`)

// rebased passes on the lines of a go command that runs in one folder, with paths that open from another.
type rebased struct {
	from, to string
	log      io.Writer
}

// Write takes one line.
func (r rebased) Write(line []byte) (int, error) {
	at := position.FindSubmatchIndex(line)
	if at == nil || filepath.IsAbs(string(line[at[2]:at[3]])) {
		return r.log.Write(line)
	}

	file := filepath.Join(r.from, string(line[at[2]:at[3]]))
	path, err := filepath.Rel(r.to, file)
	if _, missing := os.Stat(file); err != nil || missing != nil {
		return r.log.Write(line)
	}
	_, err = io.WriteString(r.log, string(line[:at[2]])+path+string(line[at[3]:]))
	return len(line), err
}
