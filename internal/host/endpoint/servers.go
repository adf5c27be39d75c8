package endpoint

import (
	"cmp"
	"go/ast"
	"go/token"
	"go/types"
	"path"
	"strconv"
	"strings"

	"github.com/tilt-prepare/tilt-prepare/internal/build/compile"
)

// form is how a server is told where to listen. It is also the name of the function in moverSource that takes it.
type form string

const (
	asPort    form = "port"
	asAddress form = "address"
	// asOptions is a struct named Options, of the same package as the function that takes it.
	asOptions form = "options"
)

const controllerRuntime = "sigs.k8s.io/controller-runtime"

// serverCalls are the functions that start a server, with the argument that says where.
var serverCalls = map[string]struct {
	argument int
	form     form
}{
	compile.WebhookPackage + ".NewServer":            {0, asOptions},
	controllerRuntime + ".NewManager":                {1, asOptions},
	controllerRuntime + "/pkg/manager.New":           {1, asOptions},
	"sigs.k8s.io/cluster-api/exp/runtime/server.New": {0, asOptions},
	"net/http.ListenAndServe":                        {0, asAddress},
	"net/http.ListenAndServeTLS":                     {0, asAddress},
	"net.Listen":                                     {1, asAddress},
	"crypto/tls.Listen":                              {1, asAddress},
}

// serverFields are the fields of a struct's literal that say where a server listens.
var serverFields = map[string]form{
	compile.WebhookPackage + ".Options.Port": asPort,
	compile.WebhookPackage + ".Server.Port":  asPort,
	"net/http.Server.Addr":                   asAddress,
}

// serverSigns are texts of which a file with any of those has one. They spare each build the parsing of all others.
var serverSigns = []string{
	".NewManager(", `/pkg/manager"`, `/runtime/server"`, ".Listen(", ".ListenAndServe", `/pkg/webhook"`, ".Server{",
}

// server is an expression that tells a server where to listen. In a pod only one server can have the webhooks' port, so
// a value that gets there with that number is the webhooks', whichever constant, variable or flag it came from.
type server struct {
	start, end token.Position
	form       form
	// library is the file's name for the server's package.
	library string
	// packageEnd is the end of the file's package clause.
	packageEnd token.Position
}

// servers returns all of them in the source.
func (s source) servers() (found []server) {
	s.parse(serverSigns, func(file *ast.File, at locator) {
		imports := importsOf(file)
		ast.Inspect(file, func(node ast.Node) bool {
			add := func(value ast.Expr, form form, library string) {
				found = append(found, server{at(value.Pos()), at(value.End()), form, library, at(file.Name.End())})
			}

			switch node := node.(type) {
			case *ast.CallExpr:
				library, name := imports.resolve(node.Fun)
				if call, isKnown := serverCalls[name]; isKnown && call.argument < len(node.Args) {
					add(node.Args[call.argument], call.form, library)
				}
			case *ast.CompositeLit:
				library, name := imports.resolve(node.Type)
				for _, element := range node.Elts {
					if pair, isPair := element.(*ast.KeyValueExpr); isPair && name != "" {
						if form := serverFields[name+"."+types.ExprString(pair.Key)]; form != "" {
							add(pair.Value, form, library)
						}
					}
				}
			}
			return true
		})
	})
	return found
}

// imports maps a file's names for packages to their paths.
type imports map[string]string

func importsOf(file *ast.File) imports {
	paths := imports{}
	for _, imported := range file.Imports {
		full, _ := strconv.Unquote(imported.Path.Value) // It has been parsed as a quoted string.
		given := ""
		if imported.Name != nil {
			given = imported.Name.Name
		}
		paths[cmp.Or(given, strings.ReplaceAll(path.Base(full), "-", ""))] = full
	}
	return paths
}

// resolve returns, for an expression such as http.Server, the file's name for the package and "net/http.Server". Both
// are "" for any other expression.
func (i imports) resolve(expression ast.Expr) (library, name string) {
	selector, _ := expression.(*ast.SelectorExpr)
	if selector == nil {
		return "", ""
	}
	// The parser gives an object to a variable that hides the package.
	qualifier, _ := selector.X.(*ast.Ident)
	if qualifier == nil || qualifier.Obj != nil || i[qualifier.Name] == "" {
		return "", ""
	}
	return qualifier.Name, i[qualifier.Name] + "." + selector.Sel.Name
}
