package cache

import (
	"cmp"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/digest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
)

type kind string

const (
	content  kind = "content"
	presence kind = "presence"
	probe    kind = "probe"
	listing  kind = "listing"
	variable kind = "variable"
	program  kind = "program"

	absent = "absent"
)

// Input is a file, folder, variable or program that a render read, with its fingerprint.
type Input struct {
	Kind   kind   `json:"kind"`
	Name   string `json:"name"`
	Answer string `json:"answer"`
}

// Lookup returns a variable's value.
type Lookup func(name string) (string, bool)

// Recorder reads files and variables, and records each as an Input. It is for one goroutine.
type Recorder struct {
	lookup Lookup
	seen   map[Input]bool
	// Volatile says why the result cannot be reused, if it depends on something that cannot be recorded.
	Volatile string
}

// NewRecorder returns a recorder that takes variables from lookup.
func NewRecorder(lookup Lookup) *Recorder {
	return &Recorder{lookup: lookup, seen: map[Input]bool{}}
}

// ReadFile reads a file of at most limit bytes. The record is of the bytes that were returned, so an edit during the
// work is noticed next time.
func (r *Recorder) ReadFile(path string, limit int64) ([]byte, error) {
	data, err := files.Read(path, limit)
	if err != nil {
		r.ask(content, path)
		return nil, err
	}
	r.seen[Input{content, path, digest.Bytes(data)}] = true
	return data, nil
}

// ReadText is ReadFile for a file that a person wrote. It returns UTF-8 with Unix line ends.
func (r *Recorder) ReadText(path string, limit int64) ([]byte, error) {
	data, err := r.ReadFile(path, limit)
	if err != nil {
		return nil, err
	}
	return userfile.Text(path, data)
}

// Stat reports whether a path exists and whether it is a folder. It also records where its links lead.
func (r *Recorder) Stat(path string) (exists, isDir bool) {
	answer, isDir := stat(path)
	r.seen[Input{presence, path, answer}] = true
	return answer != absent, isDir
}

// Exists reports whether a path exists.
func (r *Recorder) Exists(path string) bool {
	exists, _ := r.Stat(path)
	return exists
}

// Probe is Exists for a path that Tilt must not watch, as in a search up to the root of the file system.
func (r *Recorder) Probe(path string) bool {
	answer, _ := stat(path)
	r.seen[Input{probe, path, answer}] = true
	return answer != absent
}

// List returns a folder's entries, or none if it cannot be read.
func (r *Recorder) List(dir string) []fs.DirEntry {
	entries, answer := list(dir)
	r.seen[Input{listing, dir, answer}] = true
	return entries
}

// Tree records a file, or all that is in a folder, for work that another program does.
func (r *Recorder) Tree(path string) {
	r.tree(path, map[string]bool{})
}

func (r *Recorder) tree(path string, visited map[string]bool) {
	answer, isDir := stat(path)
	if !isDir {
		r.ask(content, path)
		return
	}
	if !visited[answer] {
		visited[answer] = true
		for _, entry := range r.List(path) {
			if entry.Name() != ".git" && entry.Name() != ".tiltbuild" {
				r.tree(filepath.Join(path, entry.Name()), visited)
			}
		}
	}
}

// Variable returns a variable's value. The record holds only its digest.
func (r *Recorder) Variable(name string) (string, bool) {
	r.ask(variable, name)
	return r.lookup(name)
}

// Program records which program a name on the PATH stands for.
func (r *Recorder) Program(name string) {
	r.ask(program, name)
}

// Watch records a file that other code reads.
func (r *Recorder) Watch(path string) {
	r.ask(content, path)
	r.Stat(path)
}

// Merge adds another recorder's record.
func (r *Recorder) Merge(other *Recorder) {
	maps.Copy(r.seen, other.seen)
	r.Volatile = cmp.Or(r.Volatile, other.Volatile)
}

func (r *Recorder) ask(kind kind, name string) {
	input := Input{Kind: kind, Name: name}
	input.Answer = input.now(r.lookup, realFolders{})
	r.seen[input] = true
}

// Inputs returns the record, sorted.
func (r *Recorder) Inputs() []Input {
	return slices.SortedFunc(maps.Keys(r.seen), func(a, b Input) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Answer, b.Answer))
	})
}

func (i Input) now(lookup Lookup, folders realFolders) string {
	switch i.Kind {
	case content:
		info, err := os.Stat(i.Name)
		if err != nil || info.IsDir() {
			break
		}
		// Reading such a file is refused, and must not be what notices that.
		if !info.Mode().IsRegular() || info.Size() > userfile.MaxManifest {
			return digest.Of(info.Mode(), info.Size(), info.ModTime())
		}
		if sum, err := digest.File(i.Name); err == nil {
			return sum
		}
	case presence, probe:
		answer, _ := folders.stat(i.Name)
		return answer
	case listing:
		_, answer := list(i.Name)
		return answer
	case variable:
		if value, found := lookup(i.Name); found {
			return digest.Bytes([]byte(value))
		}
	case program:
		path, _ := exec.LookPath(i.Name) // A missing program has no path.
		if info, err := os.Stat(path); err == nil {
			return digest.Of(path, info.Size(), info.ModTime())
		}
	}
	return absent
}

// stat returns a path's fingerprint: whether it is a folder, and where its links lead.
func stat(path string) (answer string, isDir bool) { return realFolders{}.stat(path) }

// realFolders holds where folders lead, for one pass over many paths. Resolving each from the root was a fifth of a run
// in which nothing has changed.
type realFolders map[string]string

func (r realFolders) stat(path string) (answer string, isDir bool) {
	info, err := os.Lstat(path)
	var real string
	if folder, name := filepath.Split(path); err == nil && info.Mode()&fs.ModeSymlink == 0 && path == filepath.Clean(path) {
		if _, known := r[folder]; !known {
			r[folder], _ = filepath.EvalSymlinks(folder) // A path that is missing resolves to "".
		}
		real = filepath.Join(r[folder], name)
	} else if err == nil {
		info, err = os.Stat(path)
		real, _ = filepath.EvalSymlinks(path) // A path that is missing resolves to "".
	}
	if err != nil {
		return absent, false
	}
	return strconv.FormatBool(info.IsDir()) + " " + real, info.IsDir()
}

func list(dir string) ([]fs.DirEntry, string) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, absent
	}
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return entries, digest.Of(names)
}
