package compile

import (
	"go/ast"
	"go/token"
	"strings"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

// futureCode has more syntax errors than the parser reports by default, between declarations that any Go can read.
// The parser does not find its way back from the last.
var futureCode = "package a\n//line elsewhere.y:100\nfunc before() {}\n" +
	strings.Repeat(`func future() { serve("\{port}") }`+"\n", 12) + "func after() {}\nfunc last() { serve(x => x ?? 1) }\n"

func TestOfAFileForANewerGoWhatCanBeReadIsKept(t *testing.T) {
	for name, test := range map[string]struct{ goMod, constraint string }{
		"by its module":           {"go 1.999.2\nfuture directive", "\n"},
		"by its build constraint": {"go 1.22", "//go:build go1.999\n"},
	} {
		t.Run(name, func(t *testing.T) {
			path := fixture.Dir(t, "-- go.mod --\nmodule a\n"+test.goMod) + "/below/a.go"
			file, warning := ParseGo(token.NewFileSet(), path, []byte(test.constraint+"\n"+futureCode))

			var kept []string
			for _, declaration := range file.Decls {
				kept = append(kept, declaration.(*ast.FuncDecl).Name.Name)
			}
			fixture.Equal(t, kept, []string{"before", "after"})
			fixture.Contains(t, warning.Error(), path+":6: ", "cannot read all of this go1.999 file", "GOTOOLCHAIN=go1.999.0 make install")
		})
	}
}

func TestASyntaxErrorIsLeftToTheCompiler(t *testing.T) {
	dir := fixture.Dir(t, "-- go.mod --\nmodule a\ngo 1.999\n-- old/go.mod --\nmodule old\ngo 1.22")
	file, warning := ParseGo(token.NewFileSet(), dir+"/old/a.go", []byte(futureCode))
	fixture.Equal(t, file == nil, true)
	fixture.Equal(t, warning == nil, true)
}

func TestAFileWithNoPackageClauseIsNamed(t *testing.T) {
	path := fixture.Dir(t, "-- go.mod --\nmodule a\ngo 1.999") + "/a.go"
	file, warning := ParseGo(token.NewFileSet(), path, []byte("func main() {}"))
	fixture.Equal(t, len(file.Decls), 0)
	fixture.Contains(t, warning.Error(), path+":1: ")
}
