package digest

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
)

// maxHashed is the size above which a file is known by its size and time. No source file is that large.
const maxHashed = 1 << 20

// Files returns a digest of the content of files, and of the names in folders. A path may be missing.
//
// Work that has read the files passes the time at which it began. A file that was written after that may have been
// read in either form, so the digest then equals none that is taken later. All others pass the zero time.
func Files(paths []string, began time.Time) string {
	// The clock by which files are stamped lags by a few milliseconds.
	from, h := began.Add(-10*time.Millisecond), sha256.New()
	for _, path := range paths {
		info, err := os.Stat(path)
		if err != nil {
			continue
		}

		// A time in the future comes from another machine's clock, and says nothing.
		if changed := info.ModTime(); !began.IsZero() && !info.IsDir() && changed.After(from) && changed.Before(time.Now()) {
			fmt.Fprintln(h, "unknown", began)
		}
		fmt.Fprintln(h, path, content(path, info))
	}
	return encode(h)
}

func content(path string, info fs.FileInfo) string {
	switch {
	case info.IsDir():
		// Editors put hidden files and backups beside the ones that they have open.
		var names []string
		for _, entry := range files.ListOrEmpty(path) {
			if name := entry.Name(); !strings.HasPrefix(name, ".") && !strings.HasSuffix(name, "~") {
				names = append(names, name)
			}
		}
		return Of(names)
	case !info.Mode().IsRegular() || info.Size() > maxHashed || strings.Contains(path, "/vendor/"):
		// Vendored code is many times a repo's own, and reading it would slow each save.
		return fmt.Sprint(info.Size(), info.ModTime().UnixNano())
	}
	sum, _ := File(path) // Whoever needs the file reports that it cannot be read.
	return sum
}
