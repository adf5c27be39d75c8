package manifest

import (
	"bytes"
	"os"
	"slices"

	"github.com/pkg/errors"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"
)

// Split returns the documents of a YAML stream.
func Split(stream []byte) [][]byte {
	stream = bytes.TrimPrefix(stream, []byte("\ufeff"))
	var documents [][]byte
	start, offset := 0, 0
	for line := range bytes.Lines(stream) {
		if rest, found := bytes.CutPrefix(line, []byte("---")); found {
			if rest = bytes.TrimSpace(rest); len(rest) == 0 || rest[0] == '#' {
				documents = append(documents, stream[start:offset])
				start = offset + len(line)
			}
		}
		offset += len(line)
	}
	return append(documents, stream[start:])
}

// Parse returns the objects of a YAML stream.
func Parse(stream []byte) ([]*Object, error) {
	return parseDocuments(Split(stream))
}

func parseDocuments(documents [][]byte) ([]*Object, error) {
	var objects []*Object
	line := 1
	for _, document := range documents {
		data, err := yaml.YAMLToJSON(document)
		var parsed []*Object
		if err == nil {
			parsed, err = FromJSON(data)
		}
		if err != nil {
			return nil, errors.Wrapf(err, "in the document that starts on line %d", line)
		}
		objects = append(objects, parsed...)
		line += bytes.Count(document, []byte("\n")) + 1
	}
	return objects, nil
}

// FromJSON returns the objects of one document: none for null, and the items of a List.
func FromJSON(data []byte) ([]*Object, error) {
	o := &Object{}
	if utiljson.Unmarshal(data, &o.Object) != nil {
		return nil, errors.New("this is not a Kubernetes object; give it an apiVersion, a kind and a metadata.name")
	}
	if len(o.Object) == 0 {
		return nil, nil
	}
	if items, isList := o.Object["items"].([]any); isList {
		var objects []*Object
		for _, item := range items {
			if fields, isMap := item.(map[string]any); isMap {
				objects = append(objects, New(fields))
			}
		}
		return objects, nil
	}
	if o.GetAPIVersion() == "" || o.GetKind() == "" || o.GetName() == "" {
		return nil, errors.Errorf("an object (kind %q) lacks its apiVersion, kind or metadata.name; add it", o.GetKind())
	}
	return []*Object{o}, nil
}

// ReadFiles returns the objects of several files.
func ReadFiles(paths ...string) ([]*Object, error) {
	return readFiles(paths, func([]byte) bool { return false })
}

// ReadFilesWithoutCRDs is for files that Encode wrote. It is fast, because CRDs are nearly all of their bytes.
func ReadFilesWithoutCRDs(paths ...string) ([]*Object, error) {
	return readFiles(paths, IsPrintedCRD)
}

// IsPrintedCRD tells, without parsing it, whether a document that Encode or kustomize printed is a CRD.
func IsPrintedCRD(document []byte) bool {
	return bytes.Contains(document, []byte("\nkind: CustomResourceDefinition\n"))
}

// ReadNamed is for files that Encode wrote. It parses only the objects of one name.
func ReadNamed(name string, paths ...string) ([]*Object, error) {
	return readFiles(paths, func(document []byte) bool { return !bytes.Contains(document, []byte("\n  name: "+name+"\n")) })
}

func readFiles(paths []string, skip func(document []byte) bool) ([]*Object, error) {
	var objects []*Object
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		parsed, err := parseDocuments(slices.DeleteFunc(Split(data), skip))
		if err != nil {
			return nil, errors.Wrap(err, path)
		}
		objects = append(objects, parsed...)
	}
	return objects, nil
}

// Encode returns objects as a YAML stream.
func Encode(objects []*Object) ([]byte, error) {
	documents := make([][]byte, len(objects))
	for i, o := range objects {
		var err error
		if documents[i], err = yaml.Marshal(o.Object); err != nil {
			return nil, errors.Wrap(err, o.Ref().String())
		}
	}
	return Join(documents), nil
}

// Join returns documents, each ending in a newline, as a YAML stream.
func Join(documents [][]byte) []byte {
	return bytes.Join(documents, []byte("---\n"))
}
