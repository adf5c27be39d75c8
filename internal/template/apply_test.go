package template

import (
	"strings"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

func TestAClusterGetsNoLabelThatKubernetesWouldRefuse(t *testing.T) {
	for name, want := range map[string]string{"small": "small", "hack/objects.yaml": "", "my flavor": "", strings.Repeat("a", 64): ""} {
		cluster := manifest.Ref{APIVersion: "cluster.x-k8s.io/v1beta2", Kind: "Cluster", Name: "one"}.Empty()
		rendered := &Rendered{Objects: []*manifest.Object{cluster}}
		rendered.Name = name
		fixture.Equal(t, rendered.InOrder()[0].GetLabels()[templateLabel], want)
	}
}
