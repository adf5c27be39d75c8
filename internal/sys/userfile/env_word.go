package userfile

import (
	"slices"
	"strings"
	"unicode/utf8"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// expandValue returns what a shell makes of a word after an =. It adds two things that expand.Literal leaves out: it
// removes unquoted backslashes, and expands a ~ after a colon.
func expandValue(config *expand.Config, word *syntax.Word) (string, error) {
	if word == nil {
		return "", nil
	}

	var values []string
	for _, parts := range splitAtColons(quoteEscapes(word.Parts, outsideQuotes)) {
		value, err := expand.Literal(config, &syntax.Word{Parts: parts})
		if err != nil {
			return "", err
		}
		values = append(values, value)
	}
	return strings.Join(values, ":"), nil
}

// The characters that a backslash escapes. Outside quotes it escapes any, which the empty list stands for.
const (
	outsideQuotes  = ""
	inDoubleQuotes = "$`\"\\\n"
)

// quoteEscapes returns a word's parts with each escaped character, such as \$, turned into a quoted one, such as '$'.
func quoteEscapes(parts []syntax.WordPart, escapable string) (quoted []syntax.WordPart) {
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			quoted = append(quoted, splitAtEscapes(part.Value, escapable)...)
			continue
		case *syntax.DblQuoted:
			part.Parts = quoteEscapes(part.Parts, inDoubleQuotes)
		case *syntax.ParamExp:
			quoteEscapesInside(part, escapable)
		}
		quoted = append(quoted, part)
	}
	return quoted
}

// quoteEscapesInside does the same to the text in ${NAME:-text} or ${NAME/pattern/text}. A pattern keeps its escapes,
// which the matching needs.
func quoteEscapesInside(expansion *syntax.ParamExp, escapable string) {
	if expansion.Repl != nil && expansion.Repl.With != nil {
		expansion.Repl.With.Parts = quoteEscapes(expansion.Repl.With.Parts, outsideQuotes)
	}

	if escapable != outsideQuotes {
		escapable += "}"
	}
	withText := []syntax.ParExpOperator{
		syntax.DefaultUnset, syntax.DefaultUnsetOrNull, syntax.AlternateUnset, syntax.AlternateUnsetOrNull,
	}
	if e := expansion.Exp; e != nil && e.Word != nil && slices.Contains(withText, e.Op) {
		e.Word.Parts = quoteEscapes(e.Word.Parts, escapable)
	}
}

// splitAtEscapes returns a literal text as parts, in which each escaped character is in single quotes.
func splitAtEscapes(text, escapable string) (parts []syntax.WordPart) {
	// Within double quotes, a leading ~ is plain text. An empty part before it keeps it from being expanded.
	if escapable != outsideQuotes {
		parts = append(parts, &syntax.SglQuoted{})
	}

	for {
		before, after, _ := strings.Cut(text, `\`)
		if after == "" {
			return append(parts, &syntax.Lit{Value: text})
		}

		_, size := utf8.DecodeRuneInString(after)
		escaped := after[:size]
		if escaped == "\n" {
			escaped = "" // The line is continued.
		} else if escapable != outsideQuotes && !strings.Contains(escapable, escaped) {
			escaped = `\` + escaped
		}
		parts = append(parts, &syntax.Lit{Value: before}, &syntax.SglQuoted{Value: escaped})
		text = after[size:]
	}
}

// splitAtColons returns the pieces of a word between its unquoted colons.
func splitAtColons(parts []syntax.WordPart) (pieces [][]syntax.WordPart) {
	var piece []syntax.WordPart
	for _, part := range parts {
		literal, isLiteral := part.(*syntax.Lit)
		if !isLiteral {
			piece = append(piece, part)
			continue
		}
		for i, text := range strings.Split(literal.Value, ":") {
			if i > 0 {
				pieces, piece = append(pieces, piece), nil
			}
			piece = append(piece, &syntax.Lit{Value: text})
		}
	}
	return append(pieces, piece)
}
