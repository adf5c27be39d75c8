// Package digest gives short names to content.
package digest

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"hash"
	"io"
	"os"
	"regexp"
	"sync"
	"syscall"
)

// Bytes returns the digest of data.
func Bytes(data []byte) string {
	h := sha256.New()
	h.Write(data)
	return encode(h)
}

// Of returns the digest of values, as JSON. It panics on a value that JSON cannot hold, which is a bug in the caller.
func Of(values ...any) string {
	h := sha256.New()
	if err := json.NewEncoder(h).Encode(values); err != nil {
		panic(err)
	}
	return encode(h)
}

const bufferSize = 64 << 10

var buffers = sync.Pool{New: func() any { return new([bufferSize]byte) }}

// File returns the digest of a file's content, as Bytes would, without holding it in memory.
func File(path string) (string, error) {
	// The flag means nothing for a file, and spares the four calls with which Go would set it and take it back.
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return "", err
	}
	defer file.Close()
	h := sha256.New()
	buffer := buffers.Get().(*[bufferSize]byte)
	defer buffers.Put(buffer)
	// The wrapper hides the file's WriteTo, which would allocate a buffer for each of many small files.
	if _, err := io.CopyBuffer(h, struct{ io.Reader }{file}, buffer[:]); err != nil {
		return "", err
	}
	return encode(h), nil
}

// Executable returns a digest of a Go program without reading all of it. The last part of the build ID in its first
// pages is a hash of all else, and stays the same when only a comment has changed.
func Executable(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	head, err := io.ReadAll(io.LimitReader(file, 32<<10))
	if err != nil {
		return "", err
	}
	if id := regexp.MustCompile(`(?:Go\x00\x00|Go build ID: ")(?:[\w-]+/){3}([\w-]{20})`).FindSubmatch(head); id != nil {
		return string(id[1]), nil
	}
	return File(path) // It was linked with a -buildid of its own.
}

func encode(h hash.Hash) string {
	return hex.EncodeToString(h.Sum(nil)[:16])
}
