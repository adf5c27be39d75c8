package manifest

import (
	"bytes"
	"os"
	"slices"
	"strings"

	"github.com/pkg/errors"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"
)

// Split returns the documents of a stream that Join made.
func Split(stream []byte) [][]byte {
	var documents [][]byte
	for len(stream) > 0 {
		end := bytes.Index(stream, []byte("\n"+separator))
		if end < 0 {
			return append(documents, stream)
		}
		documents, stream = append(documents, stream[:end+1]), stream[end+1+len(separator):]
	}
	return documents
}

// ParsePrinted returns the objects of documents that Encode or kustomize printed.
func ParsePrinted(documents [][]byte) ([]*Object, error) {
	var objects []*Object
	for _, document := range documents {
		parsed, err := ParseDocument(document)
		if err != nil {
			return nil, err
		}
		objects = append(objects, parsed...)
	}
	return objects, nil
}

// ParseDocument returns the objects of one document: none for an empty one, and the items of a List.
func ParseDocument(document []byte) ([]*Object, error) {
	data, err := yaml.YAMLToJSON(document)
	if err != nil {
		return nil, err
	}
	var value any
	if err := utiljson.Unmarshal(data, &value); err != nil {
		return nil, err
	}
	return objectsIn(value)
}

func objectsIn(value any) ([]*Object, error) {
	o := &Object{}
	o.Object, _ = value.(map[string]any)
	if o.Object == nil && value != nil {
		return nil, errors.New("this is not a Kubernetes object; give it an apiVersion, a kind and a metadata.name")
	}
	if len(o.Object) == 0 {
		return nil, nil
	}
	if items, isList := o.Object["items"].([]any); isList && strings.HasSuffix(o.GetKind(), "List") {
		var objects []*Object
		for _, item := range items {
			inItem, err := objectsIn(item)
			if err != nil {
				return nil, err
			}
			objects = append(objects, inItem...)
		}
		return objects, nil
	}
	if o.GetAPIVersion() == "" || o.GetKind() == "" || o.GetName() == "" {
		return nil, errors.Errorf("an object (kind %q) lacks its apiVersion, kind or metadata.name; add it", o.GetKind())
	}
	return []*Object{o}, nil
}

// ReadFiles returns the objects of files that Encode wrote.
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

// CRDNames is for files that Encode wrote. It returns the names of their CRDs, and parses nothing.
func CRDNames(paths ...string) (names []string, _ error) {
	_, err := readFiles(paths, func(document []byte) bool {
		if _, after, found := bytes.Cut(document, []byte("\n  name: ")); found && IsPrintedCRD(document) {
			name, _, _ := bytes.Cut(after, []byte("\n"))
			names = append(names, string(name))
		}
		return true
	})
	return names, err
}

func readFiles(paths []string, skip func(document []byte) bool) ([]*Object, error) {
	var objects []*Object
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		parsed, err := ParsePrinted(slices.DeleteFunc(Split(data), skip))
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
		documents[i], err = yaml.Marshal(o.Object)
		if err != nil {
			return nil, errors.Wrap(err, o.Ref().String())
		}
	}
	return Join(documents), nil
}

const separator = "---\n"

// Join returns documents, each ending in a newline, as a YAML stream.
func Join(documents [][]byte) []byte {
	return bytes.Join(documents, []byte(separator))
}
