package logs

import (
	"iter"
	"slices"
	"strings"
	"unicode"
)

// Subject is a Cluster, with the names of the objects in its tree.
type Subject struct {
	// Namespace is "" if the Cluster may be in any.
	Namespace, Cluster string
	Names              map[string]bool
}

// Concerns reports whether an entry names the Cluster or one of its objects, and no other Cluster as its own. It
// learns the name of an object that was reconciled for the Cluster, which may have gone from the tree since.
func (s Subject) Concerns(e *Entry) bool {
	if cluster := e.Field("Cluster"); cluster != "" {
		name, isHere := s.local(cluster)
		if !isHere || name != s.Cluster {
			return false
		}
		if reconciled := e.Reconciled().Name; reconciled != "" {
			s.Names[reconciled] = true
		}
		return true
	}
	for name := range s.Mentions(e) {
		if name == s.Cluster || s.Names[name] {
			return true
		}
	}
	return false
}

// IsNamed reports whether an entry mentions a name as one of the Cluster's: in its namespace, and not for another Cluster.
func (s Subject) IsNamed(e *Entry, name string) bool {
	if e.Field("Cluster") != "" && !s.Concerns(e) {
		return false
	}
	return slices.Contains(slices.Collect(s.Mentions(e)), name)
}

// Mentions yields each word of an entry that could name an object in the Cluster's namespace.
func (s Subject) Mentions(e *Entry) iter.Seq[string] {
	return func(yield func(string) bool) {
		if namespace := e.Reconciled().Namespace; namespace != "" && s.Namespace != "" && namespace != s.Namespace {
			return
		}

		// A Cluster may be called "default" or "machine".
		texts := []string{e.Message, e.Error}
		for _, field := range e.Fields {
			if field.Key != "namespace" && field.Key != "logger" && field.Key != "caller" && !strings.HasPrefix(field.Key, "controller") {
				texts = append(texts, field.Value)
			}
		}
		for _, text := range texts {
			for word := range strings.FieldsFuncSeq(text, isNoPartOfName) {
				if name, isHere := s.local(strings.TrimRight(word, ".")); isHere && !yield(name) {
					return
				}
			}
		}
	}
}

// local returns the name in NAME or NAMESPACE/NAME, and whether it may be in the Cluster's namespace.
func (s Subject) local(word string) (name string, isHere bool) {
	namespace, name, hasNamespace := strings.Cut(word, "/")
	if !hasNamespace {
		return word, true
	}
	return name, s.Namespace == "" || namespace == s.Namespace
}

func isNoPartOfName(r rune) bool {
	return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("-./_", r)
}
