package repo

import (
	"bytes"
	"slices"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/parser"
	"github.com/moby/buildkit/frontend/dockerfile/shell"
)

// Names are the usual names of the file.
var Names = []string{"Dockerfile", "Containerfile"}

// Instruction is one instruction of a Dockerfile.
type Instruction struct {
	Line int
	// Name is in upper case, such as COPY.
	Name string
	// Flags are such as --from=builder.
	Flags []string
	// Words are its arguments, with the defaults of ARG and the values of ENV filled in and quotes removed. Those of ARG
	// and ENV are NAME=VALUE. A command for a shell is split at its spaces, so && is a word. A ; precedes each line of a script.
	Words []string
}

// Stage is a FROM, and the instructions up to the next one.
type Stage []Instruction

// ParseDockerfile returns the stages of a Dockerfile.
func ParseDockerfile(text []byte) ([]Stage, error) {
	parsed, err := parser.Parse(bytes.NewReader(text))
	if err != nil {
		return nil, err
	}

	// A variable is kept from one stage to the next. Docker would want it declared again, which a working file does.
	lexer := shell.NewLex(parsed.EscapeToken)
	var variables []string
	var stages []Stage
	for _, node := range parsed.AST.Children {
		instruction := Instruction{Line: node.StartLine, Name: strings.ToUpper(node.Value), Flags: node.Flags}
		for _, argument := range argumentsOf(instruction.Name, node) {
			words, _ := lexer.ProcessWords(argument, shell.EnvsFromSlice(variables)) // A shell knows more forms than Docker.
			instruction.Words = append(instruction.Words, words...)
		}

		if instruction.Name == "ARG" || instruction.Name == "ENV" {
			hasNoValue := func(word string) bool { return !strings.Contains(word, "=") }
			variables = append(variables, slices.DeleteFunc(slices.Clone(instruction.Words), hasNoValue)...)
		}
		if instruction.Name == "FROM" {
			stages = append(stages, nil)
		}
		if last := len(stages) - 1; last >= 0 {
			stages[last] = append(stages[last], instruction)
		}
	}
	return stages, nil
}

// argumentsOf returns an instruction's arguments as they are written, and then the text of its here-documents.
func argumentsOf(name string, node *parser.Node) (arguments []string) {
	for next := node.Next; next != nil; next = next.Next {
		arguments = append(arguments, next.Value)
	}

	// The parser gives each variable as its name, its value and what stood between them.
	if name == "ENV" {
		var pairs []string
		for variable := range slices.Chunk(arguments, 3) {
			pairs = append(pairs, variable[0]+"="+variable[1])
		}
		return pairs
	}

	for _, document := range node.Heredocs {
		if name != "RUN" {
			arguments = append(arguments, document.Content)
			continue
		}
		// Each line of a script is a command of its own.
		for line := range strings.Lines(strings.ReplaceAll(document.Content, "\\\n", " ")) {
			arguments = append(arguments, ";", line)
		}
	}
	return arguments
}
