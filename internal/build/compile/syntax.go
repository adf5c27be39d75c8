package compile

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/scanner"
	"go/token"
	"go/version"
	"io/fs"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/finding"
)

// ParseGo parses one of the user's Go files. Our parser is that of the Go that built us, so of a file for a newer Go it
// leaves out the declarations that it cannot read, and returns a warning that names the first. Any other file with a
// syntax error gives nil for both, since the compiler reports that.
func ParseGo(positions *token.FileSet, path string, source []byte) (*ast.File, *finding.Finding) {
	file, err := parser.ParseFile(positions, path, source, parser.AllErrors|parser.ParseComments)
	var mistakes scanner.ErrorList
	if !errors.As(err, &mistakes) {
		return file, nil
	}

	// An experiment follows the version after a space.
	ours, theirs := version.Lang(strings.Fields(runtime.Version())[0]), languageOf(file, path)
	if version.Compare(theirs, ours) <= 0 {
		return nil, nil
	}

	// Offsets hold whatever the file's //line comments say.
	onDisk := positions.File(file.FileStart)
	slices.SortFunc(mistakes, func(a, b *scanner.Error) int { return a.Pos.Offset - b.Pos.Offset })
	file.Decls = slices.DeleteFunc(file.Decls, func(declaration ast.Decl) bool {
		return slices.ContainsFunc(mistakes, func(mistake *scanner.Error) bool {
			at := onDisk.Pos(mistake.Pos.Offset)
			return declaration.Pos() <= at && at <= declaration.End()
		})
	})

	first := onDisk.PositionFor(onDisk.Pos(mistakes[0].Pos.Offset), false)
	message := fmt.Sprintf("this tilt-prepare was built with %s and cannot read all of this %s file (%s), so it may miss "+
		"a port or a path that is fixed there", ours, theirs, mistakes[0].Msg)
	fix := fmt.Sprintf("install tilt-prepare again with %s or newer, as `GOTOOLCHAIN=%[1]s.0 make install` does in its clone", theirs)
	return file, finding.New(finding.Position{File: path, Line: first.Line}, message, fix)
}

// languageOf returns the version of Go that a file is written in, such as "go1.27", or "" if that is not known. The
// compiler allows no newer syntax than that of the file's build constraint, or else of its module.
func languageOf(file *ast.File, path string) string {
	if file.GoVersion != "" {
		return version.Lang(file.GoVersion)
	}
	for dir := filepath.Dir(path); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		goMod, err := ReadGoMod(filepath.Join(dir, "go.mod"))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil || goMod.Go == nil {
			break
		}
		return version.Lang("go" + goMod.Go.Version)
	}
	return ""
}
