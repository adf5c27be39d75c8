package pod

import (
	"context"
	"io"
	"path/filepath"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

func TestOnlyALocalRegistryIsPushedToWithoutTLS(t *testing.T) {
	for ref, verify := range map[string]string{"localhost:5000/a:1": "false", "127.0.0.1:5000/a:1": "false", "localhost.example.com/a:1": "true"} {
		calls := filepath.Join(t.TempDir(), "calls")
		fixture.Program(t, "podman", `echo "$*" >>`+calls)
		fixture.Check(t, BuildWithPodman(context.Background(), &plan.Plan{Dir: "/project"}, "a", ref, "", io.Discard))
		fixture.Contains(t, fixture.Read(t, calls), "build --tag="+ref, "--tls-verify="+verify+" "+ref)
	}
}
