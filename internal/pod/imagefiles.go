package pod

import (
	"io/fs"
	"os"
	"path/filepath"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/digest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
)

// stageImageFiles makes the image's context hold copies of the provider's image_files, and no others. It touches only
// what differs, since any change there makes Tilt build the image again.
func (r *Runner) stageImageFiles() error {
	imageContext := r.dir().ImageContext(r.Provider.Name)
	stager := stager{temp: r.dir().State(r.Provider.Name, "staging"), wanted: map[string]bool{}}
	for _, file := range r.Provider.Build.ImageFiles {
		if err := stager.stage(file.From, filepath.Join(imageContext, file.Staged)); err != nil {
			return errors.Wrap(err, "copying image_files")
		}
	}
	root := filepath.Join(imageContext, workdir.ImageFiles)
	if len(stager.wanted) == 0 {
		return os.RemoveAll(root)
	}
	return filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || path == root || stager.wanted[path] {
			return nil // An error is about what was just removed.
		}
		return os.RemoveAll(path)
	})
}

type stager struct {
	// temp is outside the context, so that Tilt never sees half a file.
	temp   string
	wanted map[string]bool
}

// stage copies a file or a folder, and follows links.
func (s stager) stage(from, to string) error {
	info, err := os.Stat(from)
	if err != nil {
		return err
	}
	s.wanted[to] = true
	if old, err := os.Stat(to); err == nil && old.IsDir() != info.IsDir() {
		if err := os.RemoveAll(to); err != nil {
			return err
		}
	}
	if !info.IsDir() {
		return s.copyFile(from, to, info)
	}
	entries, err := os.ReadDir(from)
	if err == nil {
		err = os.MkdirAll(to, 0o755)
	}
	for _, entry := range entries {
		if name := entry.Name(); err == nil && name != workdir.Name && name != ".git" {
			err = s.stage(filepath.Join(from, name), filepath.Join(to, name))
		}
	}
	return err
}

// copyFile makes the copy readable for all, because the image's user is not its owner.
func (s stager) copyFile(from, to string, info fs.FileInfo) error {
	if !info.Mode().IsRegular() {
		return errors.Errorf("%s is not a plain file", from)
	}
	mode := files.Public
	if info.Mode()&0o100 != 0 {
		mode = files.Executable
	}
	sum, err := digest.File(from)
	if err != nil {
		return err
	}
	if staged, _ := digest.File(to); staged == sum {
		if old, err := os.Stat(to); err == nil && old.Mode() == mode {
			return nil
		}
	}
	return files.Copy(from, to, s.temp, mode)
}
