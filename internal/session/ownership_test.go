package session

import (
	"encoding/base64"
	"strings"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fakeapi"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

const (
	common     = "{apiVersion: v1, kind: ConfigMap, metadata: {name: common, namespace: default}}"
	commonName = "ConfigMap default/common"
)

func TestAnUnsetVariableBlanksNothing(t *testing.T) {
	const shipped = `
apiVersion: v1
kind: Secret
metadata: {name: login}
stringData:
  whole: ${NEVER_SET}
  part: Bearer ${NEVER_SET}
  defaulted: ${ALSO_UNSET:=""}
  given: ${GIVEN}
  empty: ""
`
	values := func(p project) (values []string) {
		for _, key := range []string{"whole", "part", "defaulted", "given", "empty"} {
			value, err := base64.StdEncoding.DecodeString(p.Get("Secret a-system/login").Text("data", key))
			fixture.Check(p.t, err)
			values = append(values, string(value))
		}
		return values
	}
	settings := func(variables string) string {
		return fixture.Settings(fakeapi.Allow+"kustomize_substitutions: {"+variables+"}", "a")
	}
	t.Run("in the user's Secret", func(t *testing.T) {
		p := newProject(t, unbuilt("a", shipped), settings("GIVEN: new"))
		p.Create(`{apiVersion: v1, kind: Secret, metadata: {name: login, namespace: a-system},
		  data: {whole: b2xk, part: b2xk, defaulted: b2xk, given: b2xk, empty: b2xk}}`)
		p.apply("a")
		fixture.Equal(t, values(p), []string{"old", "old", "old", "new", "old"})
		fixture.Contains(t, p.Log.String(), "Kept the cluster's data.part of Secret a-system/login")
		p.write(more("a", ""))
		p.apply("a")
		p.deleted()
	})
	t.Run("in the provider's own", func(t *testing.T) {
		p := newProject(t, unbuilt("a", shipped), settings("GIVEN: a, NEVER_SET: a, ALSO_UNSET: a"))
		p.apply("a")
		p.write(settings(`GIVEN: ""`))
		p.apply("a")
		fixture.Equal(t, values(p), []string{"a", "Bearer a", "a", "", ""})
	})
	t.Run("and a script of its own still follows its edits", func(t *testing.T) {
		const script = `{apiVersion: v1, kind: ConfigMap, metadata: {name: script}, data: {run: "first ${NEVER_SET}line"}}`
		p := newProject(t, unbuilt("a", script), settings(""))
		p.apply("a")
		p.write(more("a", strings.Replace(script, "first", "second", 1)))
		p.apply("a")
		fixture.Equal(t, p.Get("ConfigMap a-system/script").Text("data", "run"), "second line")
	})
}

func TestWhatAnotherProviderShipsIsNotPruned(t *testing.T) {
	t.Run("though that one has not been applied since", func(t *testing.T) {
		p := newProject(t, unbuilt("a", common), unbuilt("b", ""), fixture.Settings(fakeapi.Allow, "a", "b"))
		p.apply("a")
		p.write(more("a", "") + more("b", common))
		p.apply("a")
		p.deleted()
		fixture.Contains(t, p.Log.String(), "Left "+commonName+", which provider/b still uses")
		p.apply("b")
		p.write(more("b", ""))
		p.apply("b")
		p.deleted(commonName)
	})
	t.Run("though that one is broken", func(t *testing.T) {
		p := newProject(t, unbuilt("a", common), unbuilt("b", common), fixture.Settings(fakeapi.Allow, "a", "b"))
		p.apply("a")
		p.apply("b")
		p.write(more("a", "") + more("b", "{"))
		p.apply("a")
		p.deleted()
		p.write(more("b", ""))
		p.apply("a")
		p.deleted(commonName)
	})
	t.Run("though that one is enabled in another folder", func(t *testing.T) {
		p := newProject(t, unbuilt("a", common), fixture.Settings(fakeapi.Allow, "a"))
		other := project{p.Server, t, fixture.Dir(t, unbuilt("b", common), fixture.Settings(fakeapi.Allow, "b"))}
		other.apply("b")
		p.apply("a")
		p.write(more("a", ""))
		p.apply("a")
		p.deleted()
	})
}

func TestARenamedProviderKeepsItsObjects(t *testing.T) {
	p := newProject(t, unbuilt("a", common), fixture.Settings(fakeapi.Allow, "a"))
	p.apply("a")
	p.write("-- a/tilt-provider.yaml --\nname: renamed\n-- tilt-settings.yaml --\n" + fakeapi.Allow +
		"enable_core_provider: false\nprovider_repos: a\nenable_providers: renamed")
	fixture.Check(t, p.session().Delete(t.Context(), "a", false))
	p.deleted()

	p.apply("renamed")
	p.write(more("a", ""))
	p.apply("renamed")
	fixture.Check(t, p.session().Delete(t.Context(), "renamed", false))
	p.deleted(commonName, "Deployment a-system/a")
}

func TestASharedWorkloadGoesWithTheLastToBeTakenDown(t *testing.T) {
	const shared = "{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: shared, namespace: default}}"
	p := newProject(t, unbuilt("a", shared), unbuilt("b", shared), fixture.Settings(fakeapi.Allow, "a", "b"))
	p.apply("a")
	p.apply("b")
	fixture.Check(t, p.session().Delete(t.Context(), "a", false))
	p.deleted("Deployment a-system/a")
	fixture.Check(t, p.session().Delete(t.Context(), "b", false))
	p.deleted("DaemonSet default/shared", "Deployment b-system/b")
}
