package check

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pkg/errors"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/digest"
)

// sample is what has happened to one object while it was watched. It tells of fields, and never of their values.
type sample struct {
	streak *streak
	kind   string
	// writes is how many the server took, and changes how many of them changed the object.
	writes, changes int
	// Of the changes, touches altered only times, and returns led back to an earlier state.
	touches, returns int
	// changed counts the changes to each field.
	changed map[string]int

	// fields are the values of the last state, and states are the digests of all so far, without their times.
	fields map[string]string
	states map[string]bool
	state  string
}

// watch follows the object for sampleFor.
func (s *sample) watch(ctx context.Context, client *kube.Client) error {
	o := s.streak
	s.kind = o.resource
	selection := kube.Selection{
		Resource:  schema.GroupVersionResource{Group: o.group, Version: o.version, Resource: o.resource},
		Namespace: o.namespace, Fields: "metadata.name=" + o.name,
	}

	limited, cancel := context.WithTimeout(ctx, sampleFor)
	defer cancel()
	err := client.Watch(limited, selection, func(event watch.EventType, object *unstructured.Unstructured) {
		s.kind = object.GetKind()
		if event == watch.Deleted {
			object.Object = nil
		}
		s.see(object.Object)
	})

	switch {
	case apierrors.IsNotFound(err):
		return nil
	case err != nil:
		return errors.Wrapf(err, "watching %s", o.describe(o.resource))
	case limited.Err() == nil:
		return errors.Errorf("the watch of %s has ended early; try again", o.describe(o.resource))
	}
	return ctx.Err()
}

// see takes the next state of the object, which is nil if it was deleted.
func (s *sample) see(object map[string]any) {
	fields := manifest.Flatten(object)
	timeless := map[string]string{}
	for name, value := range fields {
		timeless[name] = manifest.WithoutTimes(value)
	}
	state := digest.Of(timeless)

	if s.fields == nil {
		s.changed, s.states = map[string]int{}, map[string]bool{}
	} else {
		s.count(fields, state)
	}
	s.fields, s.state, s.states[state] = fields, state, true
}

// count notes how a state differs from the one before.
func (s *sample) count(fields map[string]string, state string) {
	s.changes++
	if state == s.state {
		s.touches++
	} else if s.states[state] {
		s.returns++
	}

	if len(fields) == 0 || len(s.fields) == 0 {
		s.changed["the whole object"]++
		return
	}
	both := maps.Clone(fields)
	maps.Copy(both, s.fields)
	for name := range both {
		if fields[name] != s.fields[name] {
			s.changed[name]++
		}
	}
}

// pattern says what marks the writes as a loop, and what fixes that. It is "" if they may be progress.
func (s *sample) pattern() (pattern, fix string) {
	const onlyChanges = "since each write starts another reconcile"
	switch fields := s.restlessFields(); {
	case s.changes == 0 && s.writes >= fewestWrites-1:
		return "the writes change nothing", "write only when the object differs from what it should be"
	case fields == "":
		return "", ""
	case s.touches*2 > s.changes:
		return "only times change: " + fields, "set a time only when what it stands for changes, " + onlyChanges
	case s.returns > 0 && (s.returns+s.touches)*2 >= s.changes:
		return "each write undoes another: " + fields, "let only one controller own these fields, or have both want the same values"
	case s.changes >= 2*fewestWrites:
		// A controller that polls its cloud for progress does not write twice a second.
		return "the same fields get a new value each time: " + fields, "keep counters and random text out of the object, " + onlyChanges
	}
	return "", ""
}

// restlessFields names the first few of the fields that at least half of the changes have altered.
func (s *sample) restlessFields() string {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(s.changed)), func(name string) bool { return s.changed[name]*2 < s.changes })
	if len(names) > 4 {
		names = append(names[:4], fmt.Sprintf("and %d more", len(names)-4))
	}
	return strings.Join(names, ", ")
}
