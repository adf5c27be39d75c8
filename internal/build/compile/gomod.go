package compile

import (
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/mod/modfile"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// SharedGoMod returns the provider whose dependencies Cluster API's providers are built with, and the path of its
// go.mod. That is the first that uses Cluster API, and one in the working directory comes before others. Both are "" if
// there is none.
func SharedGoMod(dir workdir.Dir, providers []plan.Provider) (name, goMod string) {
	users := slices.DeleteFunc(slices.Clone(providers), func(p plan.Provider) bool {
		return p.Build == nil || p.Module != nil || p.CAPIVersion == ""
	})
	if len(users) == 0 {
		return "", ""
	}
	isHere := func(p plan.Provider) bool { return files.IsWithin(p.Context, string(dir)) }
	first := users[max(0, slices.IndexFunc(users, isHere))]

	// Its own module is the innermost one around its main package.
	module := ""
	for _, folder := range first.Build.Modules {
		if files.IsWithin(first.Build.Main, folder) && len(folder) > len(module) {
			module = folder
		}
	}
	return first.Name, filepath.Join(module, "go.mod")
}

// ReadGoMod is ParseGoMod for a file on disk.
func ReadGoMod(path string) (*modfile.File, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return ParseGoMod(path, data)
}

// ParseGoMod reads the directives of a go.mod that say what goes into a build.
func ParseGoMod(path string, data []byte) (*modfile.File, error) {
	return modfile.Parse(path, withDirectives(data, "module", "go", "toolchain", "require", "replace"), nil)
}

// ParseGoWork is ParseGoMod for a go.work.
func ParseGoWork(path string, data []byte) (*modfile.WorkFile, error) {
	return modfile.ParseWork(path, withDirectives(data, "use", "replace"), nil)
}

// withDirectives blanks all other directives of a go.mod or a go.work, so that one from a newer Go does not make the
// whole file unreadable. The lax parser alone will not do, since it also skips `replace`.
func withDirectives(data []byte, wanted ...string) []byte {
	file, err := modfile.ParseLax("", data, nil)
	if err != nil {
		return data // The strict parser says what is wrong with it.
	}

	kept := slices.Clone(data)
	for _, statement := range file.Syntax.Stmt {
		var words []string
		switch statement := statement.(type) {
		case *modfile.Line:
			words = statement.Token
		case *modfile.LineBlock:
			words = statement.Token
		}
		if len(words) == 0 || slices.Contains(wanted, words[0]) {
			continue
		}
		start, end := statement.Span()
		for i := start.Byte; i < end.Byte; i++ {
			if kept[i] != '\n' {
				kept[i] = ' '
			}
		}
	}
	return kept
}
