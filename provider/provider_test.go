package provider

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

func TestClassify(t *testing.T) {
	infra, ipam := "infrastructure.cluster.x-k8s.io", "ipam.cluster.x-k8s.io"
	for want, evidence := range map[string]Evidence{
		"AddonProvider type addon-x":                        {Type: Addon, Name: "ipam-x", Label: "ipam-x"},
		"CoreProvider type cluster-api":                     {Type: Core, Name: "fork"},
		"IPAMProvider name ipam-x":                          {Name: "ipam-x", Label: "cluster-api", CRDGroups: []string{infra}},
		"other name ":                                       {Name: "other-x", Label: "infrastructure-x"},
		"RuntimeExtensionProvider name runtime-extension-x": {Name: "runtime-extension-X"},
		"BootstrapProvider label bootstrap-kubeadm":         {Name: "kubeadm-bootstrap", Label: "bootstrap-kubeadm"},
		"ControlPlaneProvider label control-plane-k":        {Name: "x", Label: "control-plane-k", CRDGroups: []string{infra}},
		"other label ":                                      {Name: "x", Label: "other-x", CRDGroups: []string{infra}},
		"CoreProvider label cluster-api":                    {Name: "core", Label: "cluster-api", CRDGroups: []string{ipam}},
		"InfrastructureProvider crds infrastructure-x":      {Name: "x", CRDGroups: []string{"vmware." + infra, infra, "example.com"}},
		"IPAMProvider crds ipam-cluster-api-x":              {Name: "x", Label: "cluster-api-x", CRDGroups: []string{ipam}},
		"other default ":                                    {Name: "core-x", Label: "core-x", CRDGroups: []string{"cluster.x-k8s.io", "not" + infra}},
	} {
		got := Classify(evidence)
		fixture.Equal(t, fmt.Sprint(got.Type, " ", got.Rule, " ", got.ClusterctlLabel), want)
	}
	several := Classify(Evidence{Name: "x", CRDGroups: []string{ipam, infra}})
	fixture.Equal(t, append(several.Candidates, several.Type), []Type{Infrastructure, IPAM, Other})
}

func TestParseType(t *testing.T) {
	for text, want := range map[string]Type{"control-plane": ControlPlane, "ControlPlaneProvider": ControlPlane, "IPAM": IPAM, "other": Other} {
		got, err := ParseType(text)
		fixture.Check(t, err)
		fixture.Equal(t, got, want)
	}
}

func load(t *testing.T, text string) (*File, error) {
	path := filepath.Join(t.TempDir(), "tilt-provider.yaml")
	fixture.Write(t, path, text)
	return Load(path)
}

func TestOneEntryOrAList(t *testing.T) {
	for _, text := range []string{
		"---\nname: a\nconfig: {version: 8.0, live_reload_deps: api, manager_name: m, kustomize_config: true}",
		"---\n- name: a\n  config: {version: '8.0', live_reload_deps: [api]}",
		"\ufeff  [{\"name\": \"a\", \"config\": {\"version\": 8.0, \"live_reload_deps\": [\"api\",]}}]",
	} {
		file, err := load(t, text)
		fixture.Check(t, err)
		fixture.Equal(t, finding.Texts(file.Findings), nil)
		fixture.Equal(t, file.Entries[0].Config, Config{Version: "8.0", LiveReloadDeps: []string{"api"}})
	}
}

func TestAllMistakesAreReportedTogether(t *testing.T) {
	_, err := load(t, "- name: ../x\n- config: {}\n- name: b\n  config:\n    version: soon\n    generate: {command: make}\n    helm: {namespace: a}\n")
	fixture.Fails(t, err, `:1: the name "../x" is not allowed`, ":2: this provider has no name", ":5: version", ":6: generate needs", ":7: helm needs a chart")
}
