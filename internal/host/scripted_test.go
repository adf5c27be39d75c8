package host_test

import (
	"context"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare"
	"github.com/tilt-prepare/tilt-prepare/internal/session"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/redact"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fakeapi"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// scripted is a project with a fake cluster, and with a provider "a" on the host whose binary is a shell script.
type scripted struct {
	t   *testing.T
	api *fakeapi.Server
	// dir is the working directory, and notes is the folder that the script calls NOTES.
	dir, notes string
}

func newScripted(t *testing.T, script string) scripted {
	fixture.OwnState(t)
	p := scripted{t: t, api: fakeapi.Start(t), dir: fixture.Dir(t, fixture.Provider("a")), notes: t.TempDir()}
	p.api.Create(string(manifest.InventoryCRD))
	p.setSettings("")
	p.setPod("", "")
	p.install(script)
	return p
}

func (p scripted) setSettings(more string) {
	fixture.Extract(p.t, p.dir, fixture.Settings(fakeapi.Allow+"run: host\n"+more, "a"))
}

// setPod gives the pod and its container more fields, in YAML's flow style. Each of the pod's ends with a comma.
func (p scripted) setPod(pod, container string) {
	fixture.Write(p.t, p.dir+"/a/config/default/manager.yaml", `
{apiVersion: v1, kind: ServiceAccount, metadata: {name: default, namespace: a-system}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: a, namespace: a-system}
spec:
  template:
    metadata: {labels: {app: a}}
    spec: {`+pod+` containers: [{name: manager, image: example.com/a, `+container+`}]}`)
}

// setObjects sets the provider's other objects.
func (p scripted) setObjects(yaml string) {
	fixture.Write(p.t, p.dir+"/a/config/default/more.yaml", yaml)
}

// install puts a script in the place of the binary by a rename, as a build does.
func (p scripted) install(script string) {
	text := "#!/bin/sh\n" + strings.ReplaceAll(script, "NOTES", p.notes) + "\n"
	fixture.Check(p.t, files.Write(workdir.Dir(p.dir).HostBinary("a"), []byte(text), 0o755))
}

// note returns a file that the script has written, after a line break.
func (p scripted) note(name string) string {
	return "\n" + fixture.Read(p.t, filepath.Join(p.notes, name))
}

func (p scripted) session() *session.Session {
	p.t.Helper()
	fresh := func(ctx context.Context) (*plan.Plan, error) { return prepare.Run(ctx, prepare.Options{Dir: p.dir}) }
	prepared, err := fresh(p.t.Context())
	fixture.Check(p.t, err)
	fixture.Check(p.t, prepared.Err())
	return &session.Session{
		Plan: prepared, Prepare: fresh, Log: &p.api.Log, Secrets: &redact.Secrets{},
		Connect: func() (*kube.Client, error) { return p.api.Client(), nil },
	}
}

// runToEnd runs a controller that ends by itself.
func (p scripted) runToEnd() error { return p.session().Run(fakeapi.Patience(p.t), "a") }
