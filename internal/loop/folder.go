package loop

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/model/workdir"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
)

// mark is the loop's one file in .tiltbuild. It goes where the folder goes, and so tells of a move.
type mark struct {
	// Dir and Inode are the working directory's when the mark was made.
	Dir   workdir.Dir `json:"dir"`
	Inode uint64      `json:"inode"`
	// Epoch is new whenever .tiltbuild is.
	Epoch string `json:"epoch"`
}

func (l Loop) markFile() string { return l.Dir.Join("loop.json") }

// Mark notes in .tiltbuild which loop the folder has. It returns a word that changes when .tiltbuild is deleted.
func (l Loop) Mark() (epoch string, err error) {
	var known mark
	if files.ReadJSON(l.markFile(), &known) && known.Dir == l.Dir {
		return known.Epoch, nil
	}

	if err := l.Dir.Create(); err != nil {
		return "", err
	}
	known = mark{Dir: l.Dir, Inode: inode(l.Dir), Epoch: rand.Text()}
	return known.Epoch, files.WriteJSON(l.markFile(), known, files.Public)
}

// inode returns the number of a folder in its file system, or 0 if it is not there.
func inode(dir workdir.Dir) uint64 {
	info, err := os.Stat(string(dir))
	if err != nil {
		return 0
	}
	return info.Sys().(*syscall.Stat_t).Ino
}

// Find returns the loop of the folder that this process is in. It is the same under any spelling of the folder's path,
// and a folder that has been moved takes its embedded cluster along.
func Find(ctx context.Context, log io.Writer) (Loop, error) {
	wd, err := os.Getwd()
	if err != nil {
		return Loop{}, err
	}
	l := Of(workdir.Dir(userfile.RealPath(wd))).underKnownSpelling()

	// An earlier release put a colon of the folder's name into the cluster's.
	if l.name() != l.nameWithColons() {
		if err := move(state("clusters", l.nameWithColons()), l.ClusterDir()); err != nil {
			return l, err
		}
	}

	// A copy has the mark too, but it is another folder, and the first is still there.
	var was mark
	if !files.ReadJSON(l.markFile(), &was) || was.Dir == l.Dir || was.Inode != inode(l.Dir) && inode(was.Dir) != 0 {
		return l, nil
	}
	if isSameFolder(was.Dir, l.Dir) {
		return Of(was.Dir), nil
	}
	return l, l.takeOver(ctx, Of(was.Dir), log)
}

// underKnownSpelling returns the loop that the folder already has under another path. On a Mac, that is one in another
// letter case.
func (l Loop) underKnownSpelling() Loop {
	if l.Record().Dir != "" {
		return l
	}
	for _, record := range allRecords() {
		if isSameFolder(record.Dir, l.Dir) && userfile.RealPath(string(record.Dir)) == string(record.Dir) {
			return Of(record.Dir)
		}
	}
	return l
}

func isSameFolder(a, b workdir.Dir) bool {
	infoA, errA := os.Stat(string(a))
	infoB, errB := os.Stat(string(b))
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// takeOver gives the loop the cluster and the choices that its folder had under an earlier path.
func (l Loop) takeOver(ctx context.Context, old Loop, log io.Writer) error {
	// An `up` ends by itself once its folder has gone.
	unlock, err := files.Lock(ctx, old.lockFile(), "the `up` in "+string(old.Dir)+", which was moved, to end")
	if err != nil {
		return err
	}
	defer unlock()

	if _, err := os.Stat(old.ClusterDir()); err == nil {
		if _, err := os.Stat(l.ClusterDir()); err == nil {
			fmt.Fprintf(log, "Note: this folder was %s, whose embedded cluster stays in %s, since this path has one too.\n",
				old.Dir, old.ClusterDir())
			_, err = l.Mark()
			return err
		}
		fmt.Fprintf(log, "Note: this folder was %s. Its embedded cluster has come along, to %s.\n", old.Dir, l.ClusterDir())
	}

	for from, to := range map[string]string{old.ClusterDir(): l.ClusterDir(), old.lastUpFile(): l.lastUpFile()} {
		if err := move(from, to); err != nil {
			return err
		}
	}
	_, err = l.Mark()
	return err
}

// move renames a file or a folder, if it is there.
func move(from, to string) error {
	if _, err := os.Stat(from); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil {
		return err
	}
	return os.Rename(from, to)
}
