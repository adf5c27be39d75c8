package gobuild

import (
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/tilt-prepare/tilt-prepare/internal/model/compile"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/digest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
)

// Install moves the compiled binary to a path, unless the same program is there.
func (b Builder) Install(binary string) error {
	if same(b.staged(), binary) {
		fmt.Fprintln(b.Log, "The binary is unchanged, so nothing restarts.")
		return b.announce(binary)
	}
	if err := move(b.staged(), binary); err != nil {
		return err
	}
	if err := b.announce(binary); err != nil || b.Provider.Module != nil {
		return err
	}
	// The go command skips the link if its output is up to date. It then touches that file, so a hard link would
	// wake Tilt.
	return b.Copy(binary, b.staged())
}

// announce writes the files by which Tilt learns that the binary, or the settings that it was built with, have changed.
func (b Builder) announce(binary string) error {
	identity, err := digest.Executable(binary)
	if err != nil {
		return err
	}
	settings := []byte(compile.SettingsDigest(b.Provider))
	if err := files.Write(b.Dir.BuiltWithFile(b.Provider.Name), settings, files.Public); err != nil {
		return err
	}
	return files.Write(b.Dir.InstalledFile(b.Provider.Name), []byte(binary+" "+identity), files.Public)
}

// Copy replaces the program at to with the one at from, in one step, unless they are the same.
func (b Builder) Copy(from, to string) error {
	if same(from, to) {
		return nil
	}
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	// The temporary name is outside the image's context, where any new file would make Tilt rebuild the image.
	temp, err := os.Create(b.Dir.State(b.Provider.Name, "copying"))
	if err != nil {
		return err
	}
	defer temp.Close()
	if _, err := io.Copy(temp, source); err != nil {
		return err
	}
	if err := temp.Close(); err != nil {
		return err
	}
	return move(temp.Name(), to)
}

func move(from, to string) error {
	if err := os.MkdirAll(filepath.Dir(to), 0o755); err != nil {
		return err
	}
	// The image's user is not the owner, and the umask may have shut others out.
	if err := os.Chmod(from, files.Executable); err != nil {
		return err
	}
	return os.Rename(from, to)
}

func same(a, b string) bool {
	sumA, errA := digest.Executable(a)
	sumB, errB := digest.Executable(b)
	return errA == nil && errB == nil && sumA == sumB
}
