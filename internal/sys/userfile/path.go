package userfile

import (
	"os"
	"path/filepath"
	"strings"
)

// ResolvePath makes a path from a user's file absolute: ~ is the home folder, and a relative path starts at base.
func ResolvePath(base, path string) string {
	if path == "~" || strings.HasPrefix(path, "~/") {
		if home, err := os.UserHomeDir(); err == nil {
			return filepath.Join(home, path[1:])
		}
	}
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(base, path)
}

// RealPath resolves symbolic links where it can, because file watchers and the Go compiler report real paths.
func RealPath(path string) string {
	if real, err := filepath.EvalSymlinks(path); err == nil {
		return real
	}
	return path
}
