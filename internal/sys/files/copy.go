package files

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// Copy replaces the file at to with a copy of the one at from, in one step, by way of the path temp.
func Copy(from, to, temp string, mode fs.FileMode) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.Create(temp)
	if err != nil {
		return err
	}
	defer target.Close()
	if _, err := io.Copy(target, source); err != nil {
		return err
	}
	if err := target.Close(); err != nil {
		return err
	}
	return Move(temp, to, mode)
}

// Move renames a file into a folder that may be missing, and gives it a mode, whatever the umask.
func Move(from, to string, mode fs.FileMode) error {
	if err := os.MkdirAll(filepath.Dir(to), 0o755); err != nil {
		return err
	}
	if err := os.Chmod(from, mode); err != nil {
		return err
	}
	return os.Rename(from, to)
}
