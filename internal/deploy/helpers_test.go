package deploy

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fakeapi"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

var apiVersions = map[string]string{
	"Deployment": "apps/v1", "StatefulSet": "apps/v1", "DaemonSet": "apps/v1", "Job": "batch/v1",
	"ClusterRole": "rbac.authorization.k8s.io/v1", "Pool": "example.com/v1",
	"ValidatingWebhookConfiguration": "admissionregistration.k8s.io/v1",
	"MutatingWebhookConfiguration":   "admissionregistration.k8s.io/v1",
}

// object returns the document of "KIND NAME" or "KIND NAMESPACE/NAME", with more fields.
func object(name string, fields ...string) string {
	kind, name, _ := strings.Cut(name, " ")
	namespace, name, found := strings.Cut(name, "/")
	if !found {
		namespace, name = "", namespace
	}
	apiVersion, known := apiVersions[kind]
	if !known {
		apiVersion = "v1"
	}
	return fmt.Sprintf("---\n{apiVersion: %s, kind: %s, metadata: {namespace: %q, name: %s}, %s}\n",
		apiVersion, kind, namespace, name, strings.Join(fields, ", "))
}

var poolCRD = fixture.CRD("Pool", "example.com", "v1")

const poolCRDName = "CustomResourceDefinition pools.example.com"

// testCluster is a fake cluster with a test's short forms of the verbs.
type testCluster struct {
	*fakeapi.Server
	t   *testing.T
	dir workdir.Dir
}

func start(t *testing.T) testCluster {
	return testCluster{fakeapi.Start(t), t, workdir.Dir(t.TempDir())}
}

func (c testCluster) set(name string, documents ...string) Set {
	return Set{Name: name, Dir: c.dir, Namespace: "default", Objects: fakeapi.Objects(c.t, strings.Join(documents, ""))}
}

func (c testCluster) try(set Set) error { return Apply(fakeapi.Patience(c.t), c.Client(), set) }

func (c testCluster) apply(name string, documents ...string) {
	c.t.Helper()
	fixture.Check(c.t, c.try(c.set(name, documents...)))
}

func (c testCluster) takeDown(name string) {
	c.t.Helper()
	fixture.Check(c.t, TakeDown(fakeapi.Patience(c.t), c.Client(), c.dir, name))
}

func (c testCluster) record(name string) Record {
	c.t.Helper()
	record, err := ReadRecord(fakeapi.Patience(c.t), c.Client(), name)
	fixture.Check(c.t, err)
	return record
}

// deleted checks which objects were deleted since it was last called.
func (c testCluster) deleted(want ...string) {
	c.t.Helper()
	fixture.Equal(c.t, c.Writes("delete"), want)
}
