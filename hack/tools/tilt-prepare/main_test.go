package main

import (
	"os/exec"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"tilt-prepare": main})
}

func TestKustomizesNoticesAreHidden(t *testing.T) {
	cmd := exec.Command("tilt-prepare")
	cmd.Dir = fixture.Dir(t, fixture.Provider("a"), fixture.Settings("", "a"), `-- a/config/default/kustomization.yaml --
bases: [manager.yaml]
commonLabels: {a: b}
vars: [{name: NEVER_USED, objref: {apiVersion: apps/v1, kind: Deployment, name: a}}]
`)
	printed, err := cmd.CombinedOutput()
	fixture.Check(t, err)

	fixture.Contains(t, fixture.Read(t, cmd.Dir+"/.tiltbuild/yaml/a.provider.yaml"), "a: b")
	fixture.Lacks(t, string(printed), "deprecated", "NEVER_USED")
}
