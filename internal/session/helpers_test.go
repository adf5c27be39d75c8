package session

import (
	"context"
	"strings"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/redact"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fakeapi"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// project is a working directory and a fake cluster.
type project struct {
	*fakeapi.Server
	t   *testing.T
	dir string
}

func newProject(t *testing.T, archives ...string) project {
	p := project{fakeapi.Start(t), t, fixture.Dir(t, archives...)}
	fixture.OwnState(t)
	t.Setenv("KUBECONFIG", p.Kubeconfig)
	t.Setenv("TILT_PREPARE_CACHE", t.TempDir())
	p.Create(string(manifest.InventoryCRD))
	return p
}

// unbuilt returns the archive of a provider that has manifests and no binary.
func unbuilt(name, objects string) string {
	return fixture.Provider(name) + "-- " + name + "/tilt-provider.yaml --\nname: " + name + "\n" + more(name, objects)
}

func more(name, objects string) string {
	return "-- " + name + "/config/default/more.yaml --\n" + objects + "\n"
}

func (p project) write(archive string) { fixture.Extract(p.t, p.dir, archive) }

// session prepares, as each command does.
func (p project) session() *Session {
	p.t.Helper()
	options := prepare.Options{Dir: p.dir}
	opened, err := prepare.Open(options)
	fixture.Check(p.t, err)
	prepared, err := opened.Prepare(p.t.Context())
	fixture.Check(p.t, err)
	return &Session{
		Plan: prepared, Settings: opened.Settings, Log: &p.Log, Secrets: &redact.Secrets{},
		Prepare: func(ctx context.Context) (*plan.Plan, error) { return prepare.Run(ctx, options) },
		Connect: func() (*kube.Client, error) { return kube.Connect("", prepared.Cluster.AllowedContexts, &p.Log) },
	}
}

// apply applies a provider, and returns the workloads that it prints.
func (p project) apply(name string) string {
	p.t.Helper()
	var printed strings.Builder
	fixture.Check(p.t, p.session().Apply(fakeapi.Patience(p.t), name, ApplyOptions{Workloads: &printed, Image: "built:1"}))
	return printed.String()
}

// deleted checks which objects were deleted since it was last called.
func (p project) deleted(want ...string) {
	p.t.Helper()
	fixture.Equal(p.t, p.Writes("delete"), want)
}
