//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/test/internal/harness"
)

// generator is a program of a tool's author, in a module of its own.
const generator = `-- generator/main.go --
package main

import (
	"context"
	"log"
	"os"

	tiltprepare "github.com/tilt-prepare/tilt-prepare"
	"github.com/tilt-prepare/tilt-prepare/settings"
)

func main() {
	plan, err := tiltprepare.Prepare(context.Background(), tiltprepare.Options{
		Dir: os.Args[1],
		Settings: &settings.Settings{
			ProviderRepos: []string{"other-a"}, EnableProviders: []string{"other-a"}, EnableCoreProvider: new(false),
			Debug: map[string]settings.Debug{"other-a": {Port: 30001}},
		},
		Environment: tiltprepare.Variables{"GIVEN": "by the caller"},
	})
	if err == nil {
		err = tiltprepare.WriteTiltfile(os.Stdout, plan, "")
	}
	if err != nil {
		log.Fatal(err)
	}
}
`

func TestTiltLoadsWhatAProgramWroteWithTheLibrary(t *testing.T) {
	p := harness.New(t, generator)
	work := fixture.Dir(t, fixture.Provider("other-a"), `-- other-a/config/default/more.yaml --
{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {given: "${GIVEN}"}}`)
	// The module starts with this one's requirements, so nothing is fetched.
	const module = "github.com/tilt-prepare/tilt-prepare"
	p.Write("generator/go.mod", strings.Replace(fixture.Read(t, harness.Checkout()+"/go.mod"), module, "generator", 1))
	p.Write("generator/go.sum", fixture.Read(t, harness.Checkout()+"/go.sum"))
	p.Run("go", "-C", "generator", "mod", "edit", "-require="+module+"@v0.0.0", "-replace="+module+"="+harness.Checkout())
	p.Write("Tiltfile", p.Run("go", "-C", "generator", "run", ".", work))

	p.Env = append(p.Env, "GIVEN=by the shell")
	resources, _ := evaluate(p)
	fixture.Equal(t, resources["other-a_controller"].DeployTarget.PortForwardTemplateSpec.Forwards, []forward{{30001, 30000, "127.0.0.1"}})
	fixture.Contains(t, fixture.Read(t, work+"/.tiltbuild/yaml/other-a.provider.yaml"), "given: by the caller")
}
