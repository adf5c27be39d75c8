package embedded

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"encoding/hex"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/download"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
)

// fetch puts the programs into the cache, by one rename of a folder that is whole and checked.
func (r release) fetch(ctx context.Context, log io.Writer) error {
	if _, err := mirror(); err != nil {
		return err
	}
	unlock, err := files.Lock(ctx, workdir.UserCache("tools", r.folder()+".lock"), "another download of "+r.name)
	if err != nil {
		return err
	}
	defer unlock()
	if r.isCached() {
		return nil
	}

	// A download that was killed may have left this folder.
	staging := r.dir() + ".part"
	clean := func() {
		_ = os.RemoveAll(staging)
		_ = os.Remove(filepath.Dir(staging)) // It goes only if it is empty.
	}
	clean()
	defer clean()
	if err := os.MkdirAll(staging, 0o755); err != nil {
		return err
	}

	if err := r.downloadInto(ctx, staging, log); err != nil {
		return err
	}
	if err := os.RemoveAll(r.dir()); err != nil {
		return err
	}
	return os.Rename(staging, r.dir())
}

// downloadInto downloads the file, checks it, and leaves its programs in a folder.
func (r release) downloadInto(ctx context.Context, dir string, log io.Writer) error {
	want, err := r.wantedSum(ctx, log)
	if err != nil {
		return err
	}

	address, user := r.locate()
	file := filepath.Join(dir, path.Base(r.path))
	if err := download.ToFile(ctx, file, address, user, log); err != nil {
		return err
	}
	if err := r.checkSum(file, want); err != nil {
		return err
	}

	if !strings.HasSuffix(file, ".tar.gz") {
		return os.Chmod(file, files.Executable)
	}
	defer os.Remove(file)
	if err := unpack(file, dir, slices.Concat(r.programs, []string{"kubectl"})); err != nil {
		return errors.Wrap(err, "unpacking it")
	}
	return r.checkPrograms(dir)
}

// wantedSum returns the file's checksum. A mirror is never asked for it, since it could then serve anything.
func (r release) wantedSum(ctx context.Context, log io.Writer) (string, error) {
	text, origin := r.knownSum(), r.sumVariable
	if text == "" {
		origin = r.site + "/" + r.path + r.sumSuffix
		published, err := download.Get(ctx, origin, nil, log)
		if err != nil {
			return "", errors.Wrapf(err, "its checksum, which %s may give in place of %s", r.sumVariable, origin)
		}
		text = string(published)
	}

	// The file's name may follow the sum.
	if fields := strings.Fields(text); len(fields) > 0 {
		if sum, err := hex.DecodeString(fields[0]); err == nil && len(sum) == r.hash.Size() {
			return hex.EncodeToString(sum), nil
		}
	}
	return "", errors.Errorf("%s holds no %s checksum, which has %d hexadecimal digits", origin, r.hash, 2*r.hash.Size())
}

func (r release) checkSum(path, want string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()

	hash := r.hash.New()
	if _, err := io.Copy(hash, file); err != nil {
		return err
	}
	if got := hex.EncodeToString(hash.Sum(nil)); got != want {
		return errors.Errorf("what arrived has the %s %s, and not %s", r.hash, got, want)
	}
	return nil
}

// unpack writes an archive's programs of some names into a folder, wherever in the archive they are.
func unpack(archive, dir string, names []string) error {
	file, err := os.Open(archive)
	if err != nil {
		return err
	}
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	if err != nil {
		return err
	}

	for entries := tar.NewReader(unzipped); ; {
		entry, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}

		if name := path.Base(entry.Name); entry.Typeflag == tar.TypeReg && slices.Contains(names, name) {
			if err := download.Save(filepath.Join(dir, name), entries); err != nil {
				return err
			}
			if err := os.Chmod(filepath.Join(dir, name), files.Executable); err != nil {
				return err
			}
		}
	}
}
