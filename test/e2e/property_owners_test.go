//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

// asController patches an object under the stand-in controller's field manager.
func (g *game) asController(patchType types.PatchType, o *manifest.Object) {
	patch, err := json.Marshal(o)
	fixture.Check(g.T, err)
	resource, _ := meta.UnsafeGuessKindToResource(o.GroupVersionKind())
	_, err = g.controller.Resource(resource).Namespace(o.GetNamespace()).
		Patch(g.T.Context(), o.GetName(), patchType, patch, metav1.PatchOptions{FieldManager: "stand-in"})
	fixture.Check(g.T, err)
}

// actAsController makes a random object the only owner of another, whoever made the two and in whatever order. At
// times it puts an object of its own between them.
func (g *game) actAsController() {
	live := g.live()
	var refs []manifest.Ref
	for _, o := range g.objects {
		if live[o.Ref()] != "" {
			refs = append(refs, o.Ref())
		}
	}
	if len(refs) < 2 {
		return
	}

	order := g.random.Perm(len(refs))
	owner, dependent := refs[order[0]], refs[order[1]]
	// Kubernetes gives a cluster-wide object no namespaced owner.
	if dependent.Namespace == "" {
		return
	}
	ownedBy := func(o *manifest.Object) *manifest.Object {
		o.SetOwnerReferences([]metav1.OwnerReference{
			{APIVersion: owner.APIVersion, Kind: owner.Kind, Name: owner.Name, UID: live[owner]},
		})
		g.T.Logf("the controller gives %s to %s", o.Ref(), owner)
		return o
	}

	if g.random.IntN(3) == 0 {
		between := manifest.CoreRef("Secret", g.namespace, fmt.Sprint("generated-", len(g.madeBy))).Empty()
		between.Set("generated", "type")
		g.asController(types.ApplyPatchType, ownedBy(between))
		owner = between.Ref()
		g.generated = append(slices.DeleteFunc(g.generated, func(ref manifest.Ref) bool { return live[ref] == "" }), owner)
		live = g.live()
		g.madeBy[live[owner]] = "controller"
	}

	g.asController(types.MergePatchType, ownedBy(dependent.Empty()))
}

// settled returns the objects' metadata once none of them names an owner that has gone.
func (g *game) settled() (found map[manifest.Ref]*metav1.ObjectMeta) {
	fixture.Eventually(g.T, "the garbage has been collected", func() bool {
		found = g.metadata()
		exists := map[types.UID]bool{}
		for _, live := range found {
			exists[live.UID] = true
		}
		isGone := func(owner metav1.OwnerReference) bool { return owner.Kind != "Namespace" && !exists[owner.UID] }
		for _, live := range found {
			if slices.ContainsFunc(live.OwnerReferences, isGone) {
				return false
			}
		}
		return true
	})
	return found
}

// checkDependent fails the test unless what the controller made goes with its owner and only then, and unless all else
// that outlives its owner is named in the output.
func (g *game) checkDependent(ref manifest.Ref, was *metav1.ObjectMeta, after map[manifest.Ref]types.UID, output string) {
	if len(was.OwnerReferences) == 0 || was.OwnerReferences[0].Kind == "Namespace" {
		return
	}

	survived := after[ref] == was.UID
	ownerSurvived := slices.Contains(slices.Collect(maps.Values(after)), was.OwnerReferences[0].UID)
	switch madeBy := g.madeBy[was.UID]; {
	case madeBy == "controller" && survived != ownerSurvived:
		g.T.Fatalf("the controller's %s survived: %t; its owner survived: %t", ref, survived, ownerSurvived)
	case ownerSurvived:
	case madeBy == "controller":
		g.seen["generated collected"]++
	case !survived:
	case !strings.Contains(output, "Kept "+ref.String()+","):
		g.T.Fatalf("%s outlived its owner, and the log does not say so", ref)
	case madeBy == "user":
		g.seen["user's outlived its owner"]++
	default:
		g.seen["ours outlived its owner"]++
	}
}
