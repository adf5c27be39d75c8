package build

import (
	"fmt"
	"os"

	"github.com/tilt-prepare/tilt-prepare/internal/build/compile"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/digest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
)

// Keeping is a way to leave the go command its output, by which it skips linking a program that is up to date.
type Keeping int

const (
	// ByLink shares the installed file, which the go command then touches.
	ByLink Keeping = iota
	// ByCopy is for an installed file that Tilt watches.
	ByCopy
)

// Install puts the compiled binary at a path, unless that has the same program.
func (b Builder) Install(binary string, keep Keeping) error {
	if same(b.staged(), binary) {
		fmt.Fprintln(b.Log, "The binary is unchanged, so nothing restarts.")
		return b.recordSettings()
	}

	if err := files.Move(b.staged(), binary, files.Executable); err != nil {
		return err
	}
	if err := b.recordSettings(); err != nil {
		return err
	}

	if keep == ByCopy {
		return b.Copy(binary, b.staged())
	}
	_ = os.Link(binary, b.staged()) // On a file system with no hard links, the go command only links once more.
	return nil
}

// recordSettings writes the file by which Tilt learns with which settings the binary was built.
func (b Builder) recordSettings() error {
	settings := []byte(compile.SettingsDigest(b.Provider))
	return files.Write(b.Dir.BuiltWithFile(b.Provider.Name), settings, files.Public)
}

// Copy replaces the program at to with the one at from, in one step, unless they are the same.
func (b Builder) Copy(from, to string) error {
	if same(from, to) {
		return nil
	}
	// The temporary name is outside the image's context, where any new file would make Tilt rebuild the image.
	return files.Copy(from, to, b.Dir.State(b.Provider.Name, "copying"), files.Executable)
}

func same(a, b string) bool {
	sumA, errA := digest.Executable(a)
	sumB, errB := digest.Executable(b)
	return errA == nil && errB == nil && sumA == sumB
}
