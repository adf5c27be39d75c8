package endpoint

import (
	"go/ast"
	"strings"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/build/compile"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
)

// Code answers what a provider's own Go code takes from its surroundings. It needs no build.
type Code struct {
	source source
	// defaults are the paths that the last build's flags default to.
	defaults map[string]string
}

// Code reads the provider's.
func (e *Endpoint) Code() Code {
	return Code{readSource(e.provider.Build, compile.ReadSources(e.dir, e.provider)), lastHelp(e.dir, e.provider.Name).Paths}
}

// PathsIn reports whether a flag's default is in a folder, and returns a place where the code names a path in it in any
// other way. That place has no file if there is none.
func (c Code) PathsIn(folder string) (hasFlag bool, fixedAt finding.Position) {
	for _, path := range c.defaults {
		hasFlag = hasFlag || files.IsWithin(path, folder)
	}

	fixed := c.source.literals(strings.TrimSuffix(folder, "/"), func(found literal, parents []ast.Node) bool {
		_, isDefault := flagOf(parents)
		isIn := files.IsWithin(strings.Trim(found.text, "\"`"), folder)
		isFlagsDefault := isIn && isDefault
		hasFlag = hasFlag || isFlagsDefault
		return isIn && !isDefault
	})
	if len(fixed) > 0 {
		fixedAt = finding.Position{File: fixed[0].Filename, Line: fixed[0].Line}
	}
	return hasFlag, fixedAt
}

// Uses returns a place where the code uses a name of another package, such as net/http.Get. It has no file if there is none.
func (c Code) Uses(name string) (place finding.Position) {
	c.source.parse([]string{name[strings.LastIndex(name, "."):]}, func(file *ast.File, at locator) {
		imports := importsOf(file)
		for node := range ast.Preorder(file) {
			expression, _ := node.(ast.Expr)
			if _, used := imports.resolve(expression); used == name && place.File == "" {
				place = finding.Position{File: at(node.Pos()).Filename, Line: at(node.Pos()).Line}
			}
		}
	})
	return place
}
