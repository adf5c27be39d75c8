package prepare

import (
	"slices"
	"strings"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/credentials"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/redact"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/settings"
)

func TestClusterctlsFileIsForTemplatesOnly(t *testing.T) {
	const template = "{apiVersion: v1, kind: Secret, metadata: {name: '${SITE}', labels: {a: '${SITE_TOKEN}'}}, stringData: {a: '${LOGIN}'}}\n"
	dir := one(t, "", "-- a/templates/cluster-template.yaml --\n"+template, "-- a/templates/cluster-template-b.yaml --\n"+template,
		more("a", "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {a: '${SITE:=unset}'}}"),
		"-- c.yaml --\nSITE: harbour\nSITE_TOKEN: by-its-name\nLOGIN: by-its-place\n")
	t.Setenv("TILT_PREPARE_CLUSTERCTL_VARIABLES", dir+"/c.yaml")

	p := prepared(t, dir)
	fixture.Equal(t, object(t, p, "ConfigMap").Text("data", "a"), "unset")
	fixture.Equal(t, slices.Contains(p.Watch, dir+"/c.yaml"), true)
	stored := fixture.Read(t, workdir.Dir(dir).Plan())
	fixture.Contains(t, stored, "from clusterctl's config file")
	fixture.Lacks(t, stored, "harbour", "by-its")

	s, err := settings.LoadDir(dir)
	fixture.Check(t, err)
	var secrets redact.Secrets
	credentials.AddPlan(&secrets, p, s)
	fixture.Equal(t, secrets.Hide("by-its-name by-its-place"), "[hidden] [hidden]")

	// A mistake is one warning, however many templates it concerns, and stops no provider.
	edit(t, dir, "c.yaml", "harbour", "[harbour]")
	fixture.Equal(t, strings.Count(warnings(prepared(t, dir)), "c.yaml:1: SITE must be a single value"), 1)
}
