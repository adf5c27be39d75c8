package scaffold

import (
	"strings"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/provider"
)

func TestTheOfferFollowsTheReposLayout(t *testing.T) {
	const kind, role = " --\n// +kubebuilder:object:root=true\n", " --\n//+kubebuilder:rbac:verbs=get\n"
	for name, test := range map[string]struct{ context, archive, want string }{
		"kubebuilder's": {"", "-- Makefile --\ngenerate: tool ## Not the manifests\nmanifests: tool\n-- api/v1/a.go" + kind,
			`{command: ["make","generate","manifests"], paths: ["api"]}`},
		"one target calls the other": {"a", "-- Makefile --\ngenerate:\n\t$(MAKE) generate-manifests\ngenerate-manifests:\n-- a/api/a.go" + kind,
			`{command: ["make","-C","..","generate"], paths: ["api"]}`},
		"it does not": {"", "-- Makefile --\ngenerate: go\ngenerate-manifests:\n-- api/a.go" + kind,
			`{command: ["make","generate","generate-manifests"], paths: ["api"]}`},
		"the provider's own Makefile": {"a", "-- Makefile --\ngenerate:\n-- a/Makefile --\nmanifests:\n-- a/api/a.go" + kind,
			`{command: ["make","manifests"], paths: ["api"]}`},
		"types in several places": {"", "-- Makefile --\ngenerate:\n-- api/v1/a.go" + kind + "-- exp/api/v1beta1/a.go" + kind +
			"-- exp/api/v1beta2/a.go" + kind + "-- exp/controllers/a.go" + role + "-- test/api/a.go" + kind + "-- vendor/b/a.go" + kind,
			`{command: ["make","generate"], paths: ["api","exp/api"]}`},
		"markers, and no types": {"", "-- Makefile --\nmanifests:\n-- main.go" + role, `{command: ["make","manifests"], paths: ["api"]}`},
		"nothing to generate":   {"", "-- Makefile --\ngenerate:\n-- main.go --", ""},
		"no target":             {"", "-- Makefile --\nbuild:\n-- api/a.go" + kind, ""},
	} {
		t.Run(name, func(t *testing.T) {
			entries := []provider.Entry{{Name: "a", Config: provider.Config{Context: test.context}}}
			_, offer, _ := strings.Cut(strings.Join(generateOffer(fixture.Dir(t, test.archive), entries), "\n"), "generate: ")
			fixture.Equal(t, offer, test.want)
		})
	}
}
