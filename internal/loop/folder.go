package loop

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
	"github.com/tilt-prepare/tilt-prepare/settings"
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

// Mark notes in .tiltbuild which loop the folder has. It returns a random ID, which is new whenever .tiltbuild is.
func (l Loop) Mark() (epoch string, err error) {
	known, err := l.mark()
	return known.Epoch, err
}

// mark returns the folder's mark, after making it if need be. One that tells of a move is left for FollowMove.
func (l Loop) mark() (mark, error) {
	if was, isMoved := l.markBeforeMove(); isMoved {
		return was, nil
	}

	var known mark
	if !files.ReadJSON(l.markFile(), &known) || known.Dir != l.Dir {
		return l.newMark()
	}
	known.Inode = inode(l.Dir) // A copy may have taken the folder's place.
	return known, files.WriteJSON(l.markFile(), known, files.Public)
}

func (l Loop) newMark() (mark, error) {
	if err := l.Dir.Create(); err != nil {
		return mark{}, err
	}
	made := mark{Dir: l.Dir, Inode: inode(l.Dir), Epoch: rand.Text()}
	return made, files.WriteJSON(l.markFile(), made, files.Public)
}

// inode returns the number of a folder in its file system, or 0 if it is not there.
func inode(dir workdir.Dir) uint64 {
	info, err := os.Stat(string(dir))
	if err != nil {
		return 0
	}
	return info.Sys().(*syscall.Stat_t).Ino
}

// Current returns the loop of the folder that this process is in. It is the same under any spelling of the folder's path.
func Current() (Loop, error) {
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

	var was mark
	if files.ReadJSON(l.markFile(), &was) && isSameFolder(was.Dir, l.Dir) {
		return Of(was.Dir), nil
	}
	return l, nil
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

// RunningAbove returns the running loop of the nearest folder above this one, as git finds its repository. A folder
// with settings, a loop or a git repository of its own ends the search.
func (l Loop) RunningAbove() (above Loop, isFound bool) {
	for !l.isProject() {
		parent := workdir.Dir(filepath.Dir(string(l.Dir)))
		if parent == l.Dir {
			break
		}
		l = Of(parent)
		if _, isRunning := l.Running(); isRunning {
			return l, true
		}
	}
	return Loop{}, false
}

func (l Loop) isProject() bool {
	dir := string(l.Dir)
	signs := slices.Concat(
		userfile.Candidates(dir, settings.FileBase), userfile.Candidates(dir, settings.DefaultsFileBase),
		[]string{filepath.Join(dir, ".git"), l.path(recordFile), l.ClusterDir()},
	)
	return slices.ContainsFunc(signs, exists)
}
