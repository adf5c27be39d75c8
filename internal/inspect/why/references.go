package why

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
)

// reference is how either contract names another object: v1beta1 with an API version, and v1beta2 with a group.
type reference struct {
	APIVersion, APIGroup, Kind, Namespace, Name string
}

// steps are the contract's references, in the order in which Cluster API waits for what they name.
var steps = []string{"spec.bootstrap.configRef", "spec.infrastructureRef", "spec.controlPlaneRef"}

// lastRank is that of an object that is no step.
var lastRank = len(steps)

// rank orders an object among its siblings, so that the first one that is not ready holds up the others.
func (o *Object) rank() int {
	for _, by := range o.referrers {
		if i := slices.Index(steps, by.field); i >= 0 {
			return i
		}
	}
	return lastRank
}

// addReferred adds the objects that one refers to.
func (t *Tree) addReferred(o *Object) {
	// A Cluster that another names has a tree of its own.
	if o.ref.IsCluster() && !o.isOwn {
		return
	}

	found := map[string]reference{}
	var spec any
	_ = json.Unmarshal(o.body.Spec, &spec) // An object need not have one.
	findReferences(found, "spec", spec)
	if o.ref.IsCluster() {
		addClass(found, o.body.Spec)
	}

	for _, field := range slices.Sorted(maps.Keys(found)) {
		if ref, isKnown := t.resolve(found[field], o); isKnown {
			target := t.add(ref)
			target.referrers = append(target.referrers, referrer{o, field})
		}
	}
}

// findReferences collects, by their paths, the values of the fields such as infrastructureRef that have a kind and a name.
func findReferences(into map[string]reference, path string, value any) {
	switch value := value.(type) {
	case []any:
		for i, each := range value {
			findReferences(into, path+"["+strconv.Itoa(i)+"]", each)
		}
	case map[string]any:
		text := func(key string) string { s, _ := value[key].(string); return s }
		isReference := strings.HasSuffix(path, "Ref") || strings.HasSuffix(path, ".ref")
		if isReference && text("kind") != "" && text("name") != "" {
			into[path] = reference{text("apiVersion"), text("apiGroup"), text("kind"), text("namespace"), text("name")}
		}
		for key, each := range value {
			findReferences(into, path+"."+key, each)
		}
	}
}

// addClass adds a Cluster's ClusterClass, which each contract names in its own way and with no kind.
func addClass(into map[string]reference, spec json.RawMessage) {
	var cluster struct {
		Topology struct {
			Class, ClassNamespace string
			ClassRef              reference
		}
	}
	_ = json.Unmarshal(spec, &cluster) // What is malformed counts as missing.
	if topology := cluster.Topology; topology.Class+topology.ClassRef.Name != "" {
		into["spec.topology"] = reference{
			APIGroup: manifest.ClusterGroup, Kind: "ClusterClass",
			Namespace: topology.ClassNamespace + topology.ClassRef.Namespace, Name: topology.Class + topology.ClassRef.Name,
		}
	}
}

// resolve returns the object that a reference names, in the version that is stored. A kind that the cluster does not
// serve counts only in Cluster API's groups, since any other may be one of a workload cluster or of a cloud.
func (t *Tree) resolve(r reference, from *Object) (ref manifest.Ref, isKnown bool) {
	group := cmp.Or(r.APIGroup, manifest.Ref{APIVersion: r.APIVersion}.Group())
	kind, isServed := t.kinds[schema.GroupKind{Group: group, Kind: r.Kind}]
	if !isServed && r.APIGroup+r.APIVersion == "" {
		kind, isServed = t.kinds[schema.GroupKind{Group: from.ref.Group(), Kind: r.Kind}]
	}

	ref = manifest.Ref{Kind: r.Kind, Namespace: cmp.Or(r.Namespace, from.Namespace), Name: r.Name}
	if !isServed {
		ref.APIVersion = group + "/"
		return ref, strings.HasSuffix(group, manifest.ClusterGroup)
	}
	ref.APIVersion = schema.GroupVersion{Group: kind.Group, Version: kind.Version}.String()
	if !kind.Namespaced {
		ref.Namespace = ""
	}
	return ref, ref.Namespace != "" || !kind.Namespaced
}
