package tiltprepare_test

import (
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"

	tiltprepare "github.com/tilt-prepare/tilt-prepare"
	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/command"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/plan"
	"github.com/tilt-prepare/tilt-prepare/settings"
)

const twoVariables = `-- a/config/default/more.yaml --
{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {both: "${GIVEN:=unset} ${IN_PROCESS:=unset}"}}
`

func settingsOfA() *settings.Settings {
	return &settings.Settings{ProviderRepos: []string{"a"}, EnableProviders: []string{"a"}, EnableCoreProvider: new(false)}
}

func TestTheCallersEnvironmentReplacesTheProcesss(t *testing.T) {
	t.Setenv("IN_PROCESS", "leaked")
	t.Setenv("CAPI_KIND_CLUSTER_NAME", "leaked")
	dir := fixture.Dir(t, fixture.Provider("a"), twoVariables, "-- tilt-settings.yaml --\nnot: [read")
	given := settingsOfA()
	first, err := tiltprepare.Prepare(t.Context(), tiltprepare.Options{
		Dir: dir, Settings: given, Environment: tiltprepare.Variables{"GIVEN": "given", "UNUSED": "hunter2"},
	})
	fixture.Check(t, err)
	fixture.Equal(t, given, settingsOfA())
	fixture.Equal(t, first.Cluster.KindName, "capi-test")
	fixture.Contains(t, fixture.Read(t, first.Providers[0].Files[0]), "both: given unset")

	// This is how the commands that Tilt runs come to the same plan.
	again, err := tiltprepare.Prepare(t.Context(), tiltprepare.Options{Dir: dir, SettingsFile: first.SettingsFile, NoCache: true})
	fixture.Check(t, err)
	fixture.Equal(t, again.Providers, first.Providers)
	fixture.Equal(t, again.Resources, first.Resources)
	fixture.Lacks(t, fixture.Read(t, first.SettingsFile), "hunter2")
	info, err := os.Stat(first.SettingsFile)
	fixture.Check(t, err)
	fixture.Equal(t, info.Mode().Perm(), 0o600)
}

func TestSettingsInMemoryAreCheckedLikeAFile(t *testing.T) {
	dir := fixture.Dir(t, fixture.Provider("a"))
	s := settingsOfA()
	s.Run, s.Debug, s.EnableProviders = "hots", map[string]settings.Debug{"a": {Port: 70000}}, []string{"aa"}
	result, err := tiltprepare.Prepare(t.Context(), tiltprepare.Options{Dir: dir, Settings: s})
	fixture.Equal(t, result, nil)
	fixture.Equal(t, finding.Texts(finding.All(err)), []string{
		`run cannot be "hots"; did you mean "host"?`,
		`debug.a.port must be a port, not "70000"; write a number from 1 to 65535`,
		`the provider "aa" is unknown: no repo in provider_repos defines it; did you mean "a"?`,
	})

	_, err = tiltprepare.Prepare(t.Context(), tiltprepare.Options{Dir: dir, Settings: settingsOfA(), SettingsFile: "x"})
	fixture.Fails(t, err, "pass one of them")
}

func TestAFailedProviderIsATypedErrorWithItsPlace(t *testing.T) {
	dir := fixture.Dir(t, fixture.Provider("a"))
	fixture.Check(t, os.Remove(dir+"/a/config/default/more.yaml"))
	result, err := tiltprepare.Prepare(t.Context(), tiltprepare.Options{Dir: dir, Settings: settingsOfA()})
	var failure *plan.ProviderError
	var cause *finding.Finding
	fixture.Equal(t, errors.As(err, &failure) && errors.As(err, &cause), true)
	fixture.Equal(t, failure.Name, result.Providers[0].Name)
	fixture.Equal(t, cause.Position, finding.Position{File: dir + "/a/config/default/kustomization.yaml", Line: 3})
}

// deprecated draws each kind of notice from kustomize.
const deprecated = `-- a/config/default/kustomization.yaml --
bases: [manager.yaml]
commonLabels: {a: b}
vars: [{name: NEVER_USED, objref: {apiVersion: apps/v1, kind: Deployment, name: a}}]
`

func TestNothingIsPrinted(t *testing.T) {
	if dir := os.Getenv("PREPARE_IN"); dir != "" {
		_, err := tiltprepare.Prepare(t.Context(), tiltprepare.Options{Dir: dir, Settings: settingsOfA()})
		fixture.Check(t, err)
		log.SetFlags(0)
		log.Print("logged")
		fmt.Fprintln(os.Stderr, "printed")
		return
	}
	child := exec.Command(os.Args[0], "-test.run=^TestNothingIsPrinted$")
	var stderr strings.Builder
	child.Env, child.Stderr = append(os.Environ(), "PREPARE_IN="+fixture.Dir(t, fixture.Provider("a"))), &stderr
	fixture.Check(t, child.Run())
	fixture.Equal(t, stderr.String(), "logged\nprinted\n")
}

func TestTheCallersGlobalsAreLeftAlone(t *testing.T) {
	// The server is asked in the middle of the build, after kustomize has read the deprecated fields.
	stderr, logOutput := os.Stderr, log.Writer()
	untouched := make(chan bool, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		untouched <- os.Stderr == stderr && log.Writer() == logOutput
		fmt.Fprint(w, "{apiVersion: v1, kind: ConfigMap, metadata: {name: remote}}")
	}))
	defer server.Close()

	dir := fixture.Dir(t, fixture.Provider("a"), deprecated+"resources: ["+server.URL+"/remote.yaml]\n")
	_, err := tiltprepare.Prepare(t.Context(), tiltprepare.Options{Dir: dir, Settings: settingsOfA()})
	fixture.Check(t, err)
	fixture.Equal(t, <-untouched, true)
}

func TestPreparingLinksNoClusterClientAndNoLoop(t *testing.T) {
	packages, err := command.New("go", "list", "-deps", ".").Output(t.Context())
	fixture.Check(t, err)
	fixture.Contains(t, packages, "sigs.k8s.io/kustomize/api/krusty")
	fixture.Lacks(t, packages, "k8s.io/client-go", "sigs.k8s.io/kind", "/internal/loop")
}
