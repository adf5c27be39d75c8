package endpoint

import (
	"bytes"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/mod/modfile"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/build/compile"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest/workload"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// source is the Go files of a provider's own packages.
type source struct {
	// main is the folder of the main package.
	main  string
	files map[string][]byte
	// hasWebhookServer is set if the binary has controller-runtime's.
	hasWebhookServer bool
	// tooNew has a warning for each file that parse could read only in part.
	tooNew map[string]*finding.Finding
}

// readSource reads the packages that the last build recorded or, before there is one, those of the provider's modules
// that the main package leads to.
func readSource(build *plan.Build, recorded compile.Sources) source {
	s := source{
		main: build.Main, hasWebhookServer: recorded.HasWebhookServer,
		files: map[string][]byte{}, tooNew: map[string]*finding.Finding{},
	}
	for _, folder := range recorded.Packages {
		s.readPackage(folder)
	}
	if len(recorded.Packages) > 0 {
		return s
	}

	// The compiler reports whatever cannot be read here.
	modules := map[string]string{}
	for _, folder := range build.Modules {
		goMod := files.ReadOrEmpty(filepath.Join(folder, "go.mod"))
		modules[modfile.ModulePath(goMod)] = folder
	}
	for folders := []string{build.Main}; len(folders) > 0; folders = folders[1:] {
		for _, path := range s.readPackage(folders[0]) {
			file, _ := parser.ParseFile(token.NewFileSet(), path, s.files[path], parser.ImportsOnly) // The compiler reports a mistake.
			for _, imported := range importsOf(file) {
				for module, folder := range modules {
					if rest, isInModule := strings.CutPrefix(imported+"/", module+"/"); isInModule {
						folders = append(folders, filepath.Join(folder, rest))
					}
				}
			}
		}
	}
	s.hasWebhookServer = s.hasWebhookServer || s.contains(`"sigs.k8s.io/controller-runtime"`)
	return s
}

// readPackage reads the Go files in a folder that have not been read yet, and returns their paths.
func (s source) readPackage(folder string) (paths []string) {
	for _, entry := range files.ListOrEmpty(folder) {
		path := filepath.Join(folder, entry.Name())
		if _, isRead := s.files[path]; !isRead && strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go") {
			s.files[path] = files.ReadOrEmpty(path)
			paths = append(paths, path)
		}
	}
	return paths
}

func (s source) contains(text string) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(s.files)), func(data []byte) bool {
		return bytes.Contains(data, []byte(text))
	})
}

// namesFlag reports whether the source has the name of one of the flags for a port.
func (s source) namesFlag(p purpose) bool {
	return slices.ContainsFunc(p.flags(), func(name string) bool { return s.contains(strconv.Quote(name)) })
}

// literal is a number or a string in a Go file.
type literal struct {
	token.Position
	// text is as it stands in the file, with its quotes.
	text string
}

// locator returns the place in a file on disk, whatever its //line comments say.
type locator func(token.Pos) token.Position

// parse visits the files that hold one of some texts, in order. It leaves out vendored code, since an edit there would
// make Go compile nearly everything again.
func (s source) parse(texts []string, visit func(*ast.File, locator)) {
	for _, path := range slices.Sorted(maps.Keys(s.files)) {
		isInFile := func(text string) bool { return bytes.Contains(s.files[path], []byte(text)) }
		if strings.Contains(path, "/vendor/") || !slices.ContainsFunc(texts, isInFile) {
			continue
		}

		positions := token.NewFileSet()
		file, warning := compile.ParseGo(positions, path, s.files[path])
		if warning != nil {
			s.tooNew[path] = warning
		}
		if file != nil {
			visit(file, func(pos token.Pos) token.Position { return positions.PositionFor(pos, false) })
		}
	}
}

// literals returns the literals that hold a text and pass a test, which is given the nodes around them.
func (s source) literals(text string, passes func(found literal, parents []ast.Node) bool) (all []literal) {
	s.parse([]string{text}, func(file *ast.File, at locator) {
		ast.PreorderStack(file, nil, func(node ast.Node, parents []ast.Node) bool {
			if value, isLiteral := node.(*ast.BasicLit); isLiteral && strings.Contains(value.Value, text) {
				if found := (literal{at(value.Pos()), value.Value}); passes(found, parents) {
					all = append(all, found)
				}
			}
			return true
		})
	})
	return all
}

// mayFixPort reports whether the source has a port, as a number or in an address, other than as the default of a flag
// that is set when the controller starts.
func (s source) mayFixPort(p purpose, port int) bool {
	// A health port such as 8080 is too common a number to doubt a flag.
	if p != webhooks && s.namesFlag(p) {
		return false
	}

	number := strconv.Itoa(port)
	isPort := regexp.MustCompile("^[\"`]?(.*:)?" + number + "[\"`]?$").MatchString
	return len(s.literals(number, func(found literal, parents []ast.Node) bool {
		flag, _ := flagOf(parents)
		return isPort(found.text) && !slices.Contains(p.flags(), flag)
	})) > 0
}

// certDirLiterals returns where the source fixes the usual folder of the webhooks' certificate. A flag for it is set
// when the controller starts. Outside the main package it may be a path in another pod, so only a server's option counts.
func (s source) certDirLiterals() []literal {
	return s.literals(workload.DefaultCertDir[1:], func(found literal, parents []ast.Node) bool {
		_, isDefault := flagOf(parents)
		isInMain := filepath.Dir(found.Filename) == s.main && !isDefault
		isOwn := isInMain || isWebhookOption(parents, "CertDir")
		return isOwn && strings.Trim(found.text, "\"`/") == workload.DefaultCertDir[1:]
	})
}

// flagOf returns the flag that a literal is the default of, as in flag.IntVar(&port, "port", 9443, "").
func flagOf(parents []ast.Node) (name string, isDefault bool) {
	call, _ := parents[len(parents)-1].(*ast.CallExpr)
	if call == nil {
		return "", false
	}
	function, _ := call.Fun.(*ast.SelectorExpr)
	if function == nil || !regexp.MustCompile(`^(Int|Uint|String)\d*(Var)?P?$`).MatchString(function.Sel.Name) {
		return "", false
	}
	for _, arg := range call.Args {
		if text, isLiteral := arg.(*ast.BasicLit); isLiteral && text.Kind == token.STRING && len(call.Args) > 2 {
			return strings.Trim(text.Value, "\"`"), true
		}
	}
	return "", false
}

// isWebhookOption reports whether a literal is the value of a field, as in webhook.Options{CertDir: "/certs"}.
func isWebhookOption(parents []ast.Node, field string) bool {
	pair, _ := parents[len(parents)-1].(*ast.KeyValueExpr)
	options, _ := parents[len(parents)-2].(*ast.CompositeLit)
	if pair == nil || options == nil || options.Type == nil || types.ExprString(pair.Key) != field {
		return false
	}
	return strings.HasSuffix(strings.ToLower(types.ExprString(options.Type)), "webhook.options")
}
