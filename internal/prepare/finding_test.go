package prepare

import (
	"slices"
	"strings"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

func TestSavingGoCodeRendersAndLoadsNothing(t *testing.T) {
	dir := one(t, "", "-- a/cmd/x/main.go --\npackage main\n-- a/examples/demo/main.go --\npackage main\n")
	for _, watched := range prepared(t, dir).Watch {
		for _, saved := range []string{"/a/cmd/x/main.go", "/a/examples/demo/main.go"} {
			fixture.Equal(t, strings.HasPrefix(dir+saved, watched), false)
		}
	}
	edit(t, dir, "a/cmd/x/main.go", "main", "main // saved")
	fixture.Equal(t, prepared(t, dir).Provider("a").Cached, true)

	// Another main package, and then the Dockerfile that chooses it, are noticed.
	fixture.Write(t, dir+"/a/cmd/y/main.go", "package main")
	unclear := attempt(t, dir)
	fixture.Fails(t, unclear.Err(), "`cmd/x`, `cmd/y`", "go_main")
	fixture.Equal(t, slices.Contains(unclear.Watch, dir+"/a/Dockerfile"), true)
	fixture.Write(t, dir+"/a/Dockerfile", "FROM golang\nRUN go build ./cmd/y")
	fixture.Equal(t, prepared(t, dir).Provider("a").Build.Main, dir+"/a/cmd/y")
}

func TestTemplatesAreFoundElsewhereAndListedOnce(t *testing.T) {
	p := prepared(t, fixture.Dir(t, fixture.Provider("a"), fixture.Provider("b"), fixture.Settings("", "a", "b"), `
-- go.mod --
-- templates/parts/kustomization.yaml --
-- templates/parts/cluster-template.yaml --
-- examples/clouds/small/cluster-template-tiny.yaml --
-- samples/cluster-template-unlisted.yaml --
`))
	fixture.Equal(t, len(p.Templates), 1)
	fixture.Equal(t, p.Templates[0].Name, "tiny")
}
