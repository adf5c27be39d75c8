package cluster

import (
	"errors"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fakeapi"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

func TestAClusterThatManagesOthersIsNotDeleted(t *testing.T) {
	fixture.OwnState(t)
	api := fakeapi.Start(t)
	connect := func() (*kube.Client, error) { return api.Client(), nil }
	fixture.Check(t, CheckNoClusters(t.Context(), "mine", connect))

	api.Create(fixture.CRD("Cluster", "cluster.x-k8s.io", "v1beta2"))
	fixture.Check(t, CheckNoClusters(t.Context(), "mine", connect))

	moving := loop.ExerciseFilesOf(api.Get("Namespace kube-system").GetUID()).Moving
	fixture.Write(t, moving, "{}")
	fixture.Fails(t, CheckNoClusters(t.Context(), "mine", connect), "was killed while it moved a Cluster", "exercise --clean-up")

	api.Create("{apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, metadata: {name: costly, namespace: team}}")
	fixture.Fails(t, CheckNoClusters(t.Context(), "mine", connect), "mine still manages team/costly", "--force")

	broken := func() (*kube.Client, error) { return nil, errors.New("no answer") }
	fixture.Fails(t, CheckNoClusters(t.Context(), "mine", broken), "cannot tell", "no answer")
}
