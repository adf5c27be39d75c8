package endpoint

import (
	"bytes"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tilt-prepare/tilt-prepare/internal/model/compile"
	"github.com/tilt-prepare/tilt-prepare/internal/model/workload"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// source is the Go files of a provider's own packages.
type source struct {
	// main is the folder of the main package.
	main  string
	files map[string][]byte
	// hasWebhookServer is set if the binary has controller-runtime's.
	hasWebhookServer bool
}

// readSource reads the packages that the last build recorded or, before there is one, all that are in its modules.
func readSource(build *plan.Build, recorded compile.Sources) source {
	s := source{main: build.Main, files: map[string][]byte{}, hasWebhookServer: recorded.HasWebhookServer}
	roots, recurse := recorded.Packages, len(recorded.Packages) == 0
	if recurse {
		roots = build.Modules
	}
	for _, root := range roots {
		_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil: // The compiler reports what cannot be read.
			case entry.IsDir() && path != root && (!recurse || entry.Name() == "vendor" || entry.Name()[0] == '.'):
				return filepath.SkipDir
			case strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go"):
				s.files[path], _ = os.ReadFile(path)
			}
			return nil
		})
	}
	s.hasWebhookServer = s.hasWebhookServer || recurse && s.contains(`"sigs.k8s.io/controller-runtime"`)
	return s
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

// portLiterals returns where the source fixes a port, as a number or in an address.
func (s source) portLiterals(p purpose, port int) []literal {
	number := strconv.Itoa(port)
	// A health port such as 8080 is too common a number for more than an address to count, or to doubt a flag.
	if p != webhooks && s.namesFlag(p) {
		return nil
	}
	address := regexp.MustCompile("^[\"`](|0.0.0.0|127.0.0.1|localhost|\\[::\\]):" + number + "[\"`]$")
	return s.find(number, p, "Port", func(text string) bool { return p == webhooks && text == number || address.MatchString(text) })
}

// certDirLiterals returns where the source fixes the usual folder of the webhooks' certificate.
func (s source) certDirLiterals() []literal {
	return s.find(workload.DefaultCertDir, "", "CertDir", func(text string) bool {
		return strings.Trim(text, "\"`/") == workload.DefaultCertDir[1:]
	})
}

// find returns the matching literals in the files that hold a text. In the main package, all count but a flag's default:
// a known flag is set when the controller starts, and any other is for something else unless it is named after the
// purpose. In other packages the same value may well be a cloud's port, so only a field of webhook.Options counts.
func (s source) find(text string, p purpose, field string, matches func(string) bool) (found []literal) {
	for _, path := range slices.Sorted(maps.Keys(s.files)) {
		if !bytes.Contains(s.files[path], []byte(text)) {
			continue
		}
		positions := token.NewFileSet()
		file, err := parser.ParseFile(positions, path, s.files[path], parser.SkipObjectResolution)
		if err != nil {
			continue // The compiler reports it.
		}
		ast.PreorderStack(file, nil, func(node ast.Node, parents []ast.Node) bool {
			value, isLiteral := node.(*ast.BasicLit)
			if !isLiteral || !matches(value.Value) {
				return true
			}
			flag, isDefault := flagOf(parents)
			isForPurpose := p != "" && strings.Contains(flag, string(p)) && !slices.Contains(p.flags(), flag)
			if filepath.Dir(path) == s.main && (!isDefault || isForPurpose) || isWebhookOption(parents, field) {
				found = append(found, literal{positions.PositionFor(value.Pos(), false), value.Value})
			}
			return true
		})
	}
	return found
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

// isWebhookOption reports whether a literal is the value of a field, as in webhook.Options{Port: 9443}.
func isWebhookOption(parents []ast.Node, field string) bool {
	pair, _ := parents[len(parents)-1].(*ast.KeyValueExpr)
	options, _ := parents[len(parents)-2].(*ast.CompositeLit)
	if pair == nil || options == nil || options.Type == nil || types.ExprString(pair.Key) != field {
		return false
	}
	return strings.HasSuffix(strings.ToLower(types.ExprString(options.Type)), "webhook.options")
}
