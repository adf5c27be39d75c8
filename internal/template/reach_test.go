package template

import (
	"strings"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/template/templatevars"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fakeapi"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

// boxes returns a project whose core runs on the host or in a pod, and whose other provider mounts a path of its node.
func boxes(t *testing.T, run, mounted string) *project {
	const cluster = "{apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, metadata: {name: one}, spec: {%}}\n---\n"
	crds := fixture.CRD("BoxCluster", "example.com", "v1") + fixture.CRD("BoxClusterTemplate", "example.com", "v1")
	p := newProject(t, "")
	p.write(fixture.Provider("b"), fixture.Settings("build_engine: docker\nproviders: {a: {type: core, run: "+run+"}}", "a", "b"),
		"-- b/config/default/more.yaml --\n"+crds+`---
apiVersion: apps/v1
kind: Deployment
metadata: {name: maker, namespace: b-system}
spec: {template: {spec: {containers: [{name: maker, image: maker}], volumes: [{name: v, hostPath: {path: `+mounted+`}}]}}}
-- a/templates/cluster-template-plain.yaml --
`+strings.Replace(cluster, "%", "", 1)+`{apiVersion: example.com/v1, kind: BoxCluster, metadata: {name: one}}
-- a/templates/cluster-template-boxes.yaml --
`+strings.Replace(cluster, "%", "topology: {classRef: {name: boxes}}", 1)+`
-- a/templates/cluster-template-memory.yaml --
`+strings.Replace(cluster, "%", "topology: {classRef: {name: memory}}", 1))

	p.Create(crds)
	for name, backend := range map[string]string{"boxes": "docker", "memory": "inMemory"} {
		p.Create(strings.NewReplacer("NAME", name, "BACKEND", backend).Replace(`
apiVersion: ` + manifest.ClusterGroup + `/v1beta2
kind: ClusterClass
metadata: {name: NAME, namespace: default}
spec: {infrastructure: {templateRef: {apiVersion: example.com/v1, kind: BoxClusterTemplate, name: NAME}}}
---
apiVersion: example.com/v1
kind: BoxClusterTemplate
metadata: {name: NAME, namespace: default}
spec: {template: {spec: {backend: {BACKEND: {}}}}}`))
	}
	return p
}

func (p *project) rendered(name string) *Rendered {
	rendered, err := Render(p.template(name), templatevars.New(p.template(name), p.settings, nil), &p.secrets)
	fixture.Check(p.t, err)
	return rendered
}

const engineSocket, outOfReach = "/var/run/docker.sock", "which a on the host cannot reach"

func TestContainersThatTheHostCannotReachDrawAWarning(t *testing.T) {
	for _, test := range []struct {
		goos, system, run, mounted, template string
		warns                                bool
	}{
		{"darwin", "Docker Desktop", "host", engineSocket, "plain", true},
		{"darwin", "Docker Desktop", "host", engineSocket, "boxes", true},
		{"darwin", "Ubuntu", "host", engineSocket, "boxes", true},
		{"darwin", "OrbStack", "host", engineSocket, "boxes", false},
		{"linux", "Ubuntu", "host", engineSocket, "boxes", false},
		{"darwin", "Docker Desktop", "pod", engineSocket, "boxes", false},
		{"darwin", "Docker Desktop", "host", "/var/log", "boxes", false},
		{"darwin", "Docker Desktop", "host", engineSocket, "memory", false},
		{"darwin", "Docker Desktop", "host", engineSocket, "small", false},
	} {
		fixture.Program(t, "docker", "echo "+test.system)
		p := boxes(t, test.run, test.mounted)
		p.rendered(test.template).warnIfOutOfReach(fakeapi.Patience(t), p.Client(), p.plan, test.goos)
		if strings.Contains(p.Log.String(), outOfReach) != test.warns {
			t.Errorf("%+v: the log is %q", test, p.Log.String())
		}
	}
}

func TestTheWarningOfUnreachableContainersComesBeforeTheCluster(t *testing.T) {
	fixture.Program(t, "docker", "echo Docker Desktop")
	p := boxes(t, "host", engineSocket)
	fixture.Check(t, p.rendered("plain").Run(fakeapi.Patience(t), p.Client(), p.plan))

	before, _, _ := strings.Cut(p.Log.String(), "Applied")
	fixture.Contains(t, before, outOfReach)
}
