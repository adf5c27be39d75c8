package userfile

import (
	"bytes"
	"os"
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
		errors.As(err, &mistake)
		return nil, r.notAssignment(mistake.Pos)
	}
	for _, statement := range parsed.Stmts {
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
	const cure = "remove any spaces around the =, and put a value with special characters in single quotes"
	return finding.New(r.at(place), "this is not a line of the form NAME=VALUE", cure)
}

func (r *envReader) add(statement *syntax.Stmt) error {
	var assigns []*syntax.Assign
	var moreWords []*syntax.Word
	switch command := statement.Cmd.(type) {
	case *syntax.CallExpr:
		assigns, moreWords = command.Assigns, command.Args
	case *syntax.DeclClause:
		assigns = command.Args
	}
	if len(assigns) == 0 || len(statement.Redirs) > 0 || statement.Background || len(moreWords) > 0 && len(assigns) > 1 {
		return r.notAssignment(statement.Pos())
	}
	for i, assign := range assigns {
		if assign.Naked && assign.Name != nil && (i == 0 || assigns[i-1].Naked) {
			continue // It only exports a name.
		}
		if assign.Naked || assign.Append || assign.Array != nil || assign.Index != nil {
			return r.notAssignment(assign.Pos())
		}
		value, err := r.value(assign, moreWords)
		if err != nil {
			return err
		}
		if r.size += len(value); r.size > 4*MaxSettings {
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
	value, err := expand.Literal(config, assign.Value)
	end := assign.End()
	for _, word := range moreWords {
		if err == nil {
			var text string
			text, err = expand.Literal(config, word)
			value, end = value+string(r.text[end.Offset():word.Pos().Offset()])+text, word.End()
		}
	}
	if err != nil {
		message := "the value of " + assign.Name.Value + " uses a command, or a variable that is not set"
		const cure = "put it in single quotes if it is plain text, or give a command under `variables` in the settings"
		return "", finding.New(r.at(assign.Pos()), message, cure)
	}
	if assign.Value == nil {
		value = strings.TrimLeft(value, " \t")
	}
	return value, nil
}

// Get and Each make the reader the environment of an expansion.
func (r *envReader) Get(name string) expand.Variable {
	value, found := r.values[name]
	if !found {
		if value, found = r.lookup(name); !found {
			return expand.Variable{}
		}
	}
	return expand.Variable{Set: true, Kind: expand.String, Str: value}
}

func (*envReader) Each(func(string, expand.Variable) bool) {}
