package loop

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
)

// claimFile holds the mark of the folder that last used the embedded cluster. Folders can have one path in turn.
func (l Loop) claimFile() string { return l.path("cluster-user.json") }

// ClaimCluster notes that this folder uses the embedded cluster of its path. A folder that had the path before can then
// no longer take the cluster along.
func (l Loop) ClaimCluster() error {
	own, err := l.mark()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(l.path(), 0o700); err != nil {
		return err
	}
	return files.WriteJSON(l.claimFile(), own, files.Private)
}

// markBeforeMove returns the folder's mark if that was made under a path which the folder has left.
func (l Loop) markBeforeMove() (was mark, isMoved bool) {
	if !files.ReadJSON(l.markFile(), &was) || isSameFolder(was.Dir, l.Dir) {
		return was, false
	}

	// A copy has the mark too, but it is another folder, and the first is still there.
	return was, was.Inode == inode(l.Dir) || inode(was.Dir) == 0
}

// FollowMove gives a folder that has been moved the embedded cluster and the choices that it had under its earlier
// path. Only a command that starts, stops or deletes a cluster calls it.
func (l Loop) FollowMove(ctx context.Context, log io.Writer) error {
	was, isMoved := l.markBeforeMove()
	if !isMoved {
		return nil
	}
	old := Of(was.Dir)

	// This folder's `up` ends by itself after a move. That of another folder, which has the path now, does not.
	if up := old.Record().Up; !up.Alive() || !up.RunsIn(old.Dir) {
		unlock, err := files.Lock(ctx, old.lockFile(), "the `up` in "+string(old.Dir)+", which was moved, to end")
		if err != nil {
			return err
		}
		defer unlock()
	}

	isTaken, err := l.takeCluster(was, log)
	if err != nil {
		return err
	}
	if err := l.Remember(l.LastUp()); err != nil {
		return err
	}
	if !exists(old.markFile()) && !exists(old.ClusterDir()) {
		if err := os.RemoveAll(old.lastUpFile()); err != nil {
			return err
		}
	}
	if _, err := l.newMark(); err != nil || !isTaken {
		return err
	}
	return l.ClaimCluster()
}

// takeCluster moves the cluster of the folder's earlier path here, or says why it stays.
func (l Loop) takeCluster(was mark, log io.Writer) (isTaken bool, err error) {
	old := Of(was.Dir)
	const stays = "Note: this folder was %s, whose embedded cluster stays in %s, since %s.\n"
	switch {
	case !exists(old.ClusterDir()):
		return false, nil
	case !l.wasLastToUseCluster(was):
		fmt.Fprintf(log, stays, old.Dir, old.ClusterDir(), "another folder of that path has used it")
		return false, nil
	case exists(l.ClusterDir()):
		fmt.Fprintf(log, stays, old.Dir, old.ClusterDir(), "this path has one too")
		return false, nil
	}

	if err := move(old.ClusterDir(), l.ClusterDir()); err != nil {
		return false, err
	}
	fmt.Fprintf(log, "Note: this folder was %s. Its embedded cluster has moved with it, to %s.\n", old.Dir, l.ClusterDir())
	return true, nil
}

// wasLastToUseCluster reports whether no other folder has used the cluster of the path that this one has left.
func (l Loop) wasLastToUseCluster(was mark) bool {
	old := Of(was.Dir)
	var user mark
	if !files.ReadJSON(old.claimFile(), &user) {
		return !exists(old.markFile()) // An earlier release stored no claim, but it marked each folder that it ran in.
	}

	// The inode outlasts .tiltbuild. But a move to another file system frees it, and the next folder may be given it.
	hasKeptInode := was.Inode == inode(l.Dir)
	isSameFolder := hasKeptInode && user.Inode == was.Inode
	return user == was || isSameFolder
}

// choicesOfMovedFolder returns what a folder that has left this loop's path keeps of the last `up` there. If another
// folder has run there since, it only stays on an embedded cluster.
func (l Loop) choicesOfMovedFolder() LastUp {
	last := l.storedLastUp()
	if exists(l.markFile()) {
		return LastUp{KeepsEmbedded: last.KeepsEmbedded}
	}
	return last
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// move renames a file or a folder, if it is there.
func move(from, to string) error {
	if !exists(from) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil {
		return err
	}
	return os.Rename(from, to)
}
