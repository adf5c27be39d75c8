package userfile

import (
	"bytes"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/pkg/errors"
	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/tilt-prepare/tilt-prepare/finding"
)

// Assignment is one NAME=VALUE of an env file.
type Assignment struct {
	Name, Value string
	Position    finding.Position
}

// ReadEnv reads a file of NAME=VALUE lines as a shell would, but runs nothing. A $NAME in a value is one from an earlier
// line, or else from lookup. Errors never quote the file, which holds credentials.
func ReadEnv(path string, lookup func(name string) (string, bool)) ([]Assignment, error) {
	text, err := ReadText(path, MaxSettings)
	if err != nil {
		return nil, err
	}

	r := envReader{path: path, text: text, lookup: lookup, values: map[string]string{}}
	parsed, err := syntax.NewParser().Parse(bytes.NewReader(text), "")
	if err != nil {
		var mistake syntax.ParseError
		if errors.As(err, &mistake) && strings.Contains(mistake.Text, "closing quote") {
			const fix = `close it, or write \' or \" for a quote that is part of the value`
			return nil, finding.New(r.at(mistake.Pos), "a quote on this line is never closed", fix)
		}
		return nil, r.notAssignment(mistake.Pos)
	}

	for i, statement := range parsed.Stmts {
		if err := r.checkForm(statement, parsed.Stmts[i+1:]); err != nil {
			return nil, err
		}
		if err := r.add(statement); err != nil {
			return nil, err
		}
	}
	return r.assignments, nil
}

type envReader struct {
	path        string
	text        []byte
	lookup      func(name string) (string, bool)
	values      map[string]string
	size        int
	assignments []Assignment
}

func (r *envReader) at(place syntax.Pos) finding.Position {
	return finding.Position{File: r.path, Line: int(place.Line())}
}

func (r *envReader) notAssignment(place syntax.Pos) error {
	const fix = "remove any spaces around the =, and put a value with special characters in single quotes"
	return finding.New(r.at(place), "this is not a line of the form NAME=VALUE", fix)
}

// assignsOf returns a statement's assignments, and the words after them. A command that starts with none has none.
func assignsOf(statement *syntax.Stmt) (assigns []*syntax.Assign, moreWords []*syntax.Word) {
	switch command := statement.Cmd.(type) {
	case *syntax.CallExpr:
		return command.Assigns, command.Args
	case *syntax.DeclClause:
		// `export -p` prints each variable after "declare -x".
		if args := command.Args; len(args) > 0 && args[0].Name == nil && args[0].Value != nil && args[0].Value.Lit() == "-x" {
			return args[1:], nil
		}
		return command.Args, nil
	case *syntax.BinaryCmd:
		return assignsOf(command.X)
	}
	return nil, nil
}

// checkForm refuses a statement that is a command, or whose value a shell would cut short. rest are those after it.
func (r *envReader) checkForm(statement *syntax.Stmt, rest []*syntax.Stmt) error {
	assigns, moreWords := assignsOf(statement)
	startsWithOption := len(assigns) > 0 && assigns[0].Naked && assigns[0].Name == nil
	if len(assigns) == 0 || startsWithOption {
		return r.notVariables(statement)
	}

	_, isJoined := statement.Cmd.(*syntax.BinaryCmd)
	if isJoined || len(statement.Redirs) > 0 || statement.Background || semicolonMayCut(statement, rest) {
		const fix = "put the value in single quotes, or give each variable a line of its own"
		return finding.New(r.at(statement.Pos()), "a shell would end the value at an unquoted ; & | < or >", fix)
	}

	if len(moreWords) > 0 && len(assigns) > 1 {
		return r.notAssignment(statement.Pos())
	}
	return nil
}

// notVariables returns the error for a statement that assigns nothing. It is a command, unless it looks like a
// misspelt assignment, such as "A = b", "A: b" or "a-b=c".
func (r *envReader) notVariables(statement *syntax.Stmt) error {
	misspelt := regexp.MustCompile(`^(export\s+)?[\pL\pN_.-]+(\s*=|:)`)
	if misspelt.Match(r.text[statement.Pos().Offset():]) {
		return r.notAssignment(statement.Pos())
	}

	const fix = "keep only NAME=VALUE lines in it, or take it out of env_files and let direnv or your shell export its values"
	return finding.New(r.at(statement.Pos()), "this line is a command, and an env file's commands are not run", fix)
}

// semicolonMayCut reports whether the ; that ends a statement may have been meant as a part of its value, as in a
// connection string. That is not so after a value that is all in quotes, or before an export on the same line.
func semicolonMayCut(statement *syntax.Stmt, rest []*syntax.Stmt) bool {
	if !statement.Semicolon.IsValid() {
		return false
	}
	if len(rest) > 0 && rest[0].Pos().Line() == statement.Semicolon.Line() {
		if _, isExport := rest[0].Cmd.(*syntax.DeclClause); isExport {
			return false
		}
	}

	assigns, moreWords := assignsOf(statement)
	last := assigns[len(assigns)-1]
	if len(moreWords) > 0 || last.Value == nil {
		return !last.Naked
	}
	return slices.ContainsFunc(last.Value.Parts, func(part syntax.WordPart) bool {
		_, isSingle := part.(*syntax.SglQuoted)
		_, isDouble := part.(*syntax.DblQuoted)
		return !isSingle && !isDouble
	})
}

// add takes the assignments of a statement whose form has been checked.
func (r *envReader) add(statement *syntax.Stmt) error {
	assigns, moreWords := assignsOf(statement)
	for i, assign := range assigns {
		followsNoValue := i == 0 || assigns[i-1].Naked
		if assign.Naked && assign.Name != nil && followsNoValue {
			continue // It only exports a name.
		}
		if assign.Naked || assign.Append || assign.Array != nil || assign.Index != nil {
			return r.notAssignment(assign.Pos())
		}

		value, err := r.value(assign, moreWords)
		if err != nil {
			return err
		}
		r.size += len(value)
		if r.size > 4*MaxSettings {
			return finding.New(r.at(assign.Pos()), "the values are over the limit of 4 MiB", "use fewer variables in them")
		}

		r.values[assign.Name.Value] = value
		r.assignments = append(r.assignments, Assignment{assign.Name.Value, value, r.at(assign.Pos())})
	}
	return nil
}

// value expands an assignment. Words after it, which a shell would run, belong to the value, as they do for Docker.
func (r *envReader) value(assign *syntax.Assign, moreWords []*syntax.Word) (string, error) {
	config := &expand.Config{Env: r, NoUnset: true}
	config.ProcSubst = func(*syntax.ProcSubst) (string, error) { return "", os.ErrInvalid }

	value, err := expandValue(config, assign.Value)
	end := assign.End()
	for _, word := range moreWords {
		if err == nil {
			var text string
			text, err = expandValue(config, word)
			spaces := strings.ReplaceAll(string(r.text[end.Offset():word.Pos().Offset()]), "\\\n", "")
			value, end = value+spaces+text, word.End()
		}
	}
	if err != nil {
		message := "the value of " + assign.Name.Value + " uses a command, or a variable that is not set"
		const fix = "put it in single quotes if it is plain text, or give a command under `variables` in the settings"
		return "", finding.New(r.at(assign.Pos()), message, fix)
	}

	if assign.Value == nil {
		value = strings.TrimLeft(value, " \t")
	}
	return value, nil
}

// Get returns a variable for an expansion. With Each, it makes the reader an expand.Environ.
func (r *envReader) Get(name string) expand.Variable {
	value, found := r.values[name]
	if !found {
		value, found = r.lookup(name)
		if !found {
			return expand.Variable{}
		}
	}
	return expand.Variable{Set: true, Kind: expand.String, Str: value}
}

func (*envReader) Each(func(string, expand.Variable) bool) {}
