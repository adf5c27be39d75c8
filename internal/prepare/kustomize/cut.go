package kustomize

import (
	"bytes"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest/subst"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/digest"
)

const (
	schemaKey      = "openAPIV3Schema"
	placeholderKey = "tilt-prepare-schema: "
)

// cutter hides CRD schemas from kustomize. They are most of the bytes, and kustomize parses, copies and prints them
// several times while it almost never changes them. Whenever it might have, the build runs again with nothing hidden.
type cutter struct {
	enabled bool
	// unsafe is set when an input could have reached into a schema.
	unsafe  bool
	schemas Schemas
	checked []string
	checks  errgroup.Group
}

func newCutter(enabled bool, checked []string) *cutter {
	c := &cutter{enabled: enabled, schemas: Schemas{}, checked: checked}
	c.checks.SetLimit(runtime.GOMAXPROCS(0))
	return c
}

// cut replaces each schema in a resource file with a placeholder that is named after its content.
func (c *cutter) cut(data []byte, isResource bool) []byte {
	if !c.enabled || c.unsafe || !bytes.Contains(data, []byte(schemaKey)) {
		return data
	}
	if !isResource || bytes.Contains(data, []byte(placeholderKey)) {
		c.unsafe = true
		return data
	}
	var out []byte
	for len(data) > 0 {
		line := firstLine(data)
		data = data[len(line):]
		out = append(out, line...)
		if !bytes.Contains(line, []byte(schemaKey)) {
			continue
		}
		schema := indentedBlock(data, indentOf(line))
		// A schema with variables must go through substitution.
		if string(bytes.TrimLeft(line, " ")) != schemaKey+":\n" || !bytes.HasSuffix(schema, []byte("\n")) ||
			len(bytes.TrimSpace(firstLine(schema))) == 0 || subst.MayHaveVariables(schema) {
			c.unsafe = true
			continue
		}
		data = data[len(schema):]
		name := "s" + digest.Bytes(schema)
		out = append(out, schema[:indentOf(schema)]...)
		out = append(out, placeholderKey+name+"\n"...)
		if c.schemas[name] == nil && !slices.Contains(c.checked, name) {
			c.checks.Go(func() error { return checkSchema(schema) })
		}
		c.schemas[name] = schema
	}
	return out
}

// mayHaveChanged reports whether hiding the schemas may have changed the outcome of a run.
func (c *cutter) mayHaveChanged(documents [][]byte, runErr error) bool {
	if len(c.schemas) == 0 {
		return false
	}
	if c.checks.Wait() != nil || c.unsafe || runErr != nil {
		return true
	}
	return slices.ContainsFunc(documents, func(document []byte) bool { return !placeholdersIntact(document) })
}

// placeholdersIntact reports whether each placeholder in a printed object is still all there is in a CRD's schema.
func placeholdersIntact(document []byte) bool {
	if !bytes.Contains(document, []byte(placeholderKey)) {
		return true
	}
	if !manifest.IsPrintedCRD(document) {
		return false
	}
	const before, indent = "\n    schema:\n      " + schemaKey + ":\n", 6
	parts := bytes.Split(document, []byte(before))[1:]
	for _, part := range parts {
		block := indentedBlock(part, indent)
		if !bytes.HasPrefix(block, []byte("        "+placeholderKey)) || bytes.Count(block, []byte("\n")) != 1 {
			return false
		}
	}
	return len(parts) == bytes.Count(document, []byte(placeholderKey))
}

func firstLine(text []byte) []byte {
	if end := bytes.IndexByte(text, '\n'); end >= 0 {
		return text[:end+1]
	}
	return text
}

func indentOf(line []byte) int {
	indent := 0
	for indent < len(line) && line[indent] == ' ' {
		indent++
	}
	return indent
}

// indentedBlock returns the lines at the start of text that are blank or indented by more than parent.
func indentedBlock(text []byte, parent int) []byte {
	end := 0
	for line := range bytes.Lines(text) {
		if indent := indentOf(line); indent <= parent && indent < len(line) && line[indent] != '\n' {
			break
		}
		end += len(line)
	}
	return text[:end]
}
