package compile

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Tree is the state of the repo before or after a run. Taking it reads every Go file, so only a run does.
type Tree struct {
	// Inputs are the digests of all inputs, by path.
	Inputs map[string]string
	// stamps tell whether a file has been written, even if its content is the same.
	stamps map[string]fs.FileInfo
}

// Tree returns the state of the repo now.
func (g Generator) Tree() Tree {
	tree := Tree{stamps: map[string]fs.FileInfo{}}
	stamp := func(path string) {
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			tree.stamps[path] = info
		}
	}
	for _, path := range g.listed() {
		stamp(path)
	}
	for _, root := range slices.Compact(g.roots()) {
		WalkRepo(root, stamp)
	}

	tree.Inputs = g.inputsAmong(slices.Collect(maps.Keys(tree.stamps)))
	return tree
}

// WalkRepo visits the files of a repo that are its own, and not hidden. What cannot be read is left out.
func WalkRepo(root string, visit func(path string)) {
	_ = fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == "." {
			return nil
		}

		isHidden := strings.HasPrefix(entry.Name(), ".")
		isSkipped := isHidden || entry.Name() == "vendor" || entry.Name() == "node_modules"
		if entry.IsDir() && isSkipped {
			return fs.SkipDir
		}
		if !entry.IsDir() && !isHidden {
			visit(filepath.Join(root, path))
		}
		return nil
	})
}

// Written returns the files that have been made or written between two states, in order.
func Written(before, after Tree) (paths []string) {
	for path, now := range after.stamps {
		if was := before.stamps[path]; was == nil || !os.SameFile(was, now) || !was.ModTime().Equal(now.ModTime()) {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	return paths
}

// Touched returns the inputs that may have had another content for a while between two states. seen are the files that
// were found to differ meanwhile.
func (g Generator) Touched(before, after Tree, seen []string) []string {
	// A save of a file outside the paths seldom changes a marker, so that counts only if it was seen to.
	touched := slices.DeleteFunc(Written(before, after), func(path string) bool { return !g.lists(path) || after.Inputs[path] == "" })

	// An output looks like an input while it is half written, and so does a temporary file.
	for _, path := range seen {
		isGoneOrUnlisted := after.stamps[path] == nil || !g.lists(path)
		mayBeInput := isCode(path) && isGoneOrUnlisted
		if after.Inputs[path] != "" || mayBeInput {
			touched = append(touched, path)
		}
	}
	slices.Sort(touched)
	return slices.Compact(touched)
}
