package files

import "strings"

// IsWithin reports whether a clean path is dir or lies below it.
func IsWithin(path, dir string) bool {
	return strings.HasPrefix(path+"/", strings.TrimSuffix(dir, "/")+"/")
}
