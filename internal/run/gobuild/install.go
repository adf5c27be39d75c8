package gobuild

import (
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/tilt-prepare/tilt-prepare/internal/model/workdir"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/digest"
)

// Install puts the compiled binary where Tilt watches for it, unless it is the same.
func (b Builder) Install() error {
	binary := b.Dir.Binary(b.Provider.Name, b.Provider.OnHost())
	if same(b.staged(), binary) {
		fmt.Fprintln(b.Log, "The binary is unchanged, so nothing restarts.")
		return b.announce(binary)
	}
	if err := move(b.staged(), binary); err != nil {
		return err
	}
	if err := b.announce(binary); err != nil {
		return err
	}
	// The go command skips the link if its output is up to date. It then touches that file, so a hard link would wake Tilt.
	return b.copy(binary, b.staged())
}

// InstalledFile returns the file that changes with a provider's binary. Tilt watches it and not the binary, whose old
// copy it would see vanish only when the old process ends, and so restart the controller twice.
func InstalledFile(dir workdir.Dir, name string) string { return dir.State(name, "installed") }

func (b Builder) announce(binary string) error {
	identity, err := digest.Executable(binary)
	if err != nil {
		return err
	}
	return workdir.Write(InstalledFile(b.Dir, b.Provider.Name), []byte(binary+" "+identity), workdir.Public)
}

// copy replaces to in one step, unless it is the same program.
func (b Builder) copy(from, to string) error {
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
	if err := os.Chmod(from, workdir.Executable); err != nil {
		return err
	}
	return os.Rename(from, to)
}

func same(a, b string) bool {
	sumA, errA := digest.Executable(a)
	sumB, errB := digest.Executable(b)
	return errA == nil && errB == nil && sumA == sumB
}
