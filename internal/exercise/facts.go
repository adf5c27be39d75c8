package exercise

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/digest"
)

// fact is something that holds in a snapshot: that an object exists, that it has a value at a path, or with no object that
// the inventory has a line. A value may be a secret, so only a line is ever printed.
type fact struct {
	object      manifest.Ref
	path, value string
}

// field is the same for a fact about any object of a kind.
func (f fact) field() string { return f.object.Kind + " " + f.path }

// facts counts how often each holds. All comparisons are differences of two of these.
type facts map[fact]int

// without returns the facts that hold more often here than in others: first those about objects.
func (all facts) without(others facts) (rest []fact) {
	for each, count := range all {
		if count > others[each] {
			rest = append(rest, each)
		}
	}
	slices.SortFunc(rest, func(a, b fact) int {
		return cmp.Or(strings.Compare(b.object.Kind, a.object.Kind), strings.Compare(fmt.Sprint(a), fmt.Sprint(b)))
	})
	return rest
}

var (
	listIndex = regexp.MustCompile(`\[\d+\]`)
	// summary matches the status of a condition that stands for a whole object. The others also tell of its history.
	summary = regexp.MustCompile(`conditions\[(Ready|Available)\]\.status$`)
	// incidental matches the other paths whose values may differ between two objects that are in the same state.
	incidental = regexp.MustCompile(`^(metadata|apiVersion|kind|status\.deprecated)\b|[cC]onditions\[|[mM]essage$|[rR]eason$`)
)

// isZero reports whether a value of manifest.Flatten is one that a Go type does not tell from none.
func isZero(value string) bool {
	return slices.Contains([]string{"", `""`, "0", "false", "<nil>"}, value)
}

// fieldsOf returns the facts about an object's spec, status and data. The order of a list does not count.
func fieldsOf(o *manifest.Object) (fields []fact) {
	for path, value := range manifest.Flatten(o.Object) {
		value = manifest.WithoutTimes(value)
		isReady := summary.MatchString(path) && value == `"True"` && !strings.HasPrefix(path, "status.deprecated")
		isTime := value == `"Z"`
		if isReady || (!incidental.MatchString(path) && !isZero(value) && !isTime) {
			fields = append(fields, fact{o.Ref(), listIndex.ReplaceAllString(path, "[]"), value})
		}
	}
	return fields
}

// content returns the facts about the chosen objects, and about the outside. They hold within one life.
func (s *snapshot) content(isChosen func(manifest.Ref) bool) facts {
	all := facts{}
	for _, line := range s.outside {
		all[fact{value: line}]++
	}
	for _, o := range s.objects {
		if !isChosen(o.Ref()) {
			continue
		}
		all[fact{object: o.Ref()}]++
		for _, each := range fieldsOf(o) {
			all[each]++
		}
	}
	return all
}

// shape returns the facts that hold from one life to the next, whose names and IDs differ: which fields the chosen objects of
// each kind have.
func (s *snapshot) shape(isChosen func(manifest.Ref) bool) facts {
	ofObjects := map[fact]bool{}
	for each := range s.content(isChosen) {
		// Deeper down, a path may have a name for a key.
		if parts := strings.Split(each.path, "."); len(parts) > 2 {
			each.path = parts[0] + "." + parts[1]
		}
		if each.object.IsCustom() {
			ofObjects[fact{object: each.object, path: each.path}] = true
		}
	}

	all := facts{}
	for each := range ofObjects {
		all[fact{object: manifest.Ref{Kind: each.object.Kind}, path: each.path}]++
	}
	return all
}

// digest changes when the life makes progress. It goes by which objects, fields and resources there are, and by the
// conditions and the finalizers. Other values are left out, since a counter would be progress without end.
func (s *snapshot) digest() string {
	state := []any{s.outside, s.refusals}
	for _, o := range s.objects {
		fields := manifest.Flatten(o.Object)
		for path, value := range fields {
			isTelling := strings.HasSuffix(path, "].status") || strings.HasSuffix(path, "].reason") || value == "true"
			if !isTelling {
				fields[path] = ""
			}
		}
		state = append(state, o.GetUID(), o.GetFinalizers(), fields)
	}
	return digest.Of(state...)
}

// changes returns how the user's objects and the outside differ between two moments of a life.
func (r *run) changes(before, after *snapshot) []problem {
	was, is := before.content(r.isJudged), after.content(r.isJudged)
	return r.describe(was.without(is), is.without(was))
}

// describe returns a problem for each fact that was lost or gained. An object that has come or gone stands for its fields.
func (r *run) describe(lost, gained []fact) (problems []problem) {
	add := func(each fact, others []fact, ofWhole, ofField string) {
		whole := fact{object: each.object}
		isReplaced := slices.ContainsFunc(others, func(other fact) bool { return other.object == each.object && other.path == each.path })
		found := problem{object: each.object}
		switch {
		case each.object.Kind == "":
			found = r.resourceProblem(each.value, ofWhole)
		case each == whole:
			found.text = fmt.Sprintf("%s %s", each.object, ofWhole)
		case r.volatile[each.field()], slices.Contains(lost, whole), slices.Contains(gained, whole):
			return
		case isReplaced:
			found.text = fmt.Sprintf("%s has changed %s", each.object, each.path)
		default:
			found.text = fmt.Sprintf("%s %s %s", each.object, ofField, each.path)
		}
		if !slices.Contains(problems, found) {
			problems = append(problems, found)
		}
	}

	for _, each := range gained {
		add(each, lost, "has appeared", "has gained")
	}
	for _, each := range lost {
		add(each, gained, "has gone", "has lost")
	}
	slices.SortStableFunc(problems, func(a, b problem) int { return strings.Compare(b.resource, a.resource) })
	return problems
}

// resourceProblem says something of a line of the inventory.
func (r *run) resourceProblem(line, predicate string) problem {
	return problem{resource: line, text: fmt.Sprintf("the outside resource %s %s", r.session.Secrets.OneLine(line), predicate)}
}
