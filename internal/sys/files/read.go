package files

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/finding"
)

// MiB is the unit of the limits.
const MiB = 1 << 20

// Read returns the content of a user's file. A file over the limit, a pipe or a device is refused unread, with a
// *finding.Finding.
func Read(path string, limit int64) ([]byte, error) {
	// Without this flag, opening a pipe would wait for a writer.
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	switch {
	case err != nil:
		return nil, err
	case info.IsDir():
		return nil, &os.PathError{Op: "read", Path: path, Err: syscall.EISDIR}
	case !info.Mode().IsRegular():
		const message = "this is a pipe or a device, not a file"
		return nil, finding.New(finding.Position{File: path}, message, "save its content in a file")
	case info.Size() > limit:
		return nil, TooLarge(path, limit)
	}
	data := make([]byte, info.Size())
	length, err := io.ReadFull(file, data)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = nil // It was cut short meanwhile.
	}
	return data[:length], err
}

// TooLarge returns the mistake of a file that is over a limit.
func TooLarge(path string, limit int64) *finding.Finding {
	message := fmt.Sprintf("the file is over the limit of %d MiB", limit/MiB)
	return finding.New(finding.Position{File: path}, message, "check that it is the right file, or split it")
}

// ReadOrEmpty returns a file's content, or nothing if it cannot be read. It is for a file that need not be there, and
// for a hint in one that another program reads too and reports on.
func ReadOrEmpty(path string) []byte {
	data, _ := os.ReadFile(path)
	return data
}

// ListOrEmpty is ReadOrEmpty for a folder's entries.
func ListOrEmpty(dir string) []fs.DirEntry {
	entries, _ := os.ReadDir(dir)
	return entries
}
