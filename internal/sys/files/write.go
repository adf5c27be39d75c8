package files

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/google/renameio/v2"
	"github.com/pkg/errors"
)

// The modes of written files.
const (
	Public     fs.FileMode = 0o644
	Private    fs.FileMode = 0o600
	Executable fs.FileMode = 0o755
)

// tempName is the format of the start of a temporary file's name. It holds the ID of the process that writes it.
const tempName = tempPrefix + "%d-"

const tempPrefix = ".writing-"

// IsAbandoned reports whether a file's name is that of a temporary file which a killed Write has left behind.
func IsAbandoned(name string) bool {
	if !strings.HasPrefix(name, tempPrefix) {
		return false
	}
	var writer int
	_, err := fmt.Sscanf(name, tempName, &writer)
	return err != nil || errors.Is(syscall.Kill(writer, 0), syscall.ESRCH)
}

// Write replaces a file atomically. It leaves a file that has this content alone, since Tilt would see a change.
func Write(path string, data []byte, mode fs.FileMode) error {
	if info, err := os.Stat(path); err == nil && info.Size() == int64(len(data)) && info.Mode().Perm() == mode {
		if current, err := os.ReadFile(path); err == nil && bytes.Equal(current, data) {
			return nil
		}
	}
	return errors.Wrapf(replace(path, data, mode), "writing %s", path)
}

// Link makes path a symbolic link to target, atomically, unless it is one already.
func Link(target, path string) error {
	if current, err := os.Readlink(path); err == nil && current == target {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return renameio.Symlink(target, path)
}

// WriteJSON is Write for a value, as indented JSON.
func WriteJSON(path string, value any, mode fs.FileMode) error {
	data, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	return Write(path, append(data, '\n'), mode)
}

// ReadJSON reads state that can be made again, and reports whether it was there and whole.
func ReadJSON(path string, into any) bool {
	data, err := os.ReadFile(path)
	return err == nil && json.Unmarshal(data, into) == nil
}

func replace(path string, data []byte, mode fs.FileMode) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}

	temp, err := os.CreateTemp(filepath.Dir(path), fmt.Sprintf(tempName, os.Getpid()))
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	defer temp.Close()

	if _, err := temp.Write(data); err != nil {
		return err
	}
	if err := temp.Chmod(mode); err != nil {
		return err
	}
	if err := temp.Close(); err != nil {
		return err
	}
	return os.Rename(temp.Name(), path)
}
