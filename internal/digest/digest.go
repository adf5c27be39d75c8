// Package digest gives short names to content.
package digest

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"hash"
	"io"
	"os"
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

// File returns the digest of a file's content, as Bytes would, without holding it in memory.
func File(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	h := sha256.New()
	var buffer [8 << 10]byte
	// The wrapper hides the file's WriteTo, which would allocate a larger buffer for each of many small files.
	if _, err := io.CopyBuffer(h, struct{ io.Reader }{file}, buffer[:]); err != nil {
		return "", err
	}
	return encode(h), nil
}

// Executable returns a digest of a Go program without reading all of it: the linker puts a hash of the whole into its first pages.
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
	if !bytes.Contains(head, []byte("Go\x00\x00")) && !bytes.Contains(head, []byte("Go build ID")) {
		return File(path) // It was linked with -buildid=.
	}
	size, err := file.Seek(0, io.SeekEnd)
	return Of(Bytes(head), size), err
}

func encode(h hash.Hash) string {
	return hex.EncodeToString(h.Sum(nil)[:16])
}
