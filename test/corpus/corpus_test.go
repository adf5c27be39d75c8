//go:build corpus

package corpus

import (
	"context"
	"encoding/csv"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	tiltprepare "github.com/tilt-prepare/tilt-prepare"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest/workload"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/cache"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/kustomize"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/command"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/plan"
	"github.com/tilt-prepare/tilt-prepare/provider"
)

// row is a line of expected.tsv.
type row struct {
	repo, provider, kustomizeDir, providerType, objects, crds, deployment, container, outcome string
}

func corpus(parts ...string) string {
	return filepath.Join(append([]string{userfile.RealPath(os.Getenv("CORPUS"))}, parts...)...)
}

func rows(t *testing.T) []row {
	reader := csv.NewReader(strings.NewReader(fixture.Read(t, corpus("expected.tsv"))))
	reader.Comma = '\t'
	records, err := reader.ReadAll()
	fixture.Check(t, err)
	var all []row
	for _, r := range records[1:] {
		all = append(all, row{r[0], r[2], r[3], r[4], r[5], r[6], r[7], r[8], r[9]})
	}
	if len(all) == 0 {
		t.Fatal("expected.tsv has no rows")
	}
	return all
}

func prepare(t *testing.T, settings string) (*plan.Plan, error) {
	return tiltprepare.Prepare(context.Background(), tiltprepare.Options{Dir: fixture.Dir(t, "-- tilt-settings.yaml --\n"+settings)})
}

// prepareRow lists the repo, and each folder below it that has a provider file.
func prepareRow(t *testing.T, repo, name string) (*plan.Plan, error) {
	repos := []string{repo}
	fixture.Check(t, filepath.WalkDir(repo, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && strings.HasPrefix(entry.Name(), provider.FileBase) {
			repos = append(repos, filepath.Dir(path))
		}
		return err
	}))
	return prepare(t, fmt.Sprintf("provider_repos: [%s]\nenable_providers: [%s]\nenable_core_provider: %t", strings.Join(repos, ", "), name, name == "core"))
}

func TestRows(t *testing.T) {
	for _, r := range rows(t) {
		t.Run(r.repo+"/"+r.provider, func(t *testing.T) {
			switch r.outcome {
			case "ok":
				p, err := prepareRow(t, corpus(r.repo), r.provider)
				fixture.Check(t, err)
				checkProvider(t, p.Provider(r.provider), r)
			case "needs-generated-file":
				_, err := prepareRow(t, corpus(r.repo), r.provider)
				fixture.Fails(t, err, "make generate")
				named := regexp.MustCompile(regexp.QuoteMeta(corpus(r.repo, r.kustomizeDir))+`/\S+\.yaml`).FindAllString(err.Error(), -1)
				fixture.Equal(t, slices.ContainsFunc(named, func(path string) bool { _, err := os.Stat(path); return err != nil }), true)
			case "needs-remote":
				checkRemote(t, r)
			case "no-provider-file":
				_, err := prepareRow(t, corpus(r.repo), "any")
				fixture.Fails(t, err, "has no tilt-provider.yaml", "`providers`")
				p, err := prepare(t, fmt.Sprintf("enable_core_provider: false\nenable_providers: [other-mine]\nproviders: {other-mine: {context: %s, image: mine}}", corpus(r.repo)))
				fixture.Check(t, err)
				checkProvider(t, p.Provider("other-mine"), r)
			default:
				t.Fatalf("unknown outcome %q", r.outcome)
			}
		})
	}
}

func checkProvider(t *testing.T, p *plan.Provider, r row) {
	fixture.Equal(t, fmt.Sprintln(p.Type, p.Objects, p.CRDs), fmt.Sprintln(r.providerType, r.objects, r.crds))
	objects, err := manifest.ReadFiles(p.Files[0])
	fixture.Check(t, err)
	entries := map[bool]int{true: 0, false: 1}[p.Type == provider.Other]
	fixture.Equal(t, len(objects), p.Objects+entries)
	containers, err := workload.All(objects)
	fixture.Check(t, err)
	var patched []string
	for _, c := range containers {
		if slices.Contains(c.Command, "/tilt-supervisor") {
			patched = append(patched, c.Object.GetName(), c.Name)
		}
	}
	fixture.Equal(t, patched, []string{r.deployment, r.container})
	fixture.Lacks(t, fixture.Read(t, p.Files[0]), "${", "tilt-prepare-schema", "caBundle: Cg==")
	if slices.ContainsFunc(objects, func(o *manifest.Object) bool { return o.Ref().IsAdmissionWebhook() }) && p.Controller.WebhookPort == 0 {
		t.Error("its webhooks would not be pointed at the host")
	}
}

// checkRemote points a copy of the repo at a server on loopback that has nothing.
func checkRemote(t *testing.T, r row) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	repo := fixture.Dir(t)
	fixture.Check(t, os.CopyFS(repo, os.DirFS(corpus(r.repo))))
	fixture.Check(t, filepath.WalkDir(repo, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Name() == "kustomization.yaml" {
			fixture.Write(t, path, regexp.MustCompile(`https?://[^/]+`).ReplaceAllString(fixture.Read(t, path), server.URL))
		}
		return err
	}))
	_, err := prepareRow(t, repo, r.provider)
	fixture.Fails(t, err, "could not load the remote "+server.URL+"/")
}

// Each folder is built as it is and with a patch that reaches into every schema.
func TestSameObjectsAsTheKustomizeCLI(t *testing.T) {
	const reaching = `-- kustomization.yaml --
resources: [%s]
patches:
- target: {kind: CustomResourceDefinition}
  patch: '[{"op": "add", "path": "/spec/versions/0/schema/openAPIV3Schema/title", "value": "patched"}]'
`
	shortcuts := 0
	for _, r := range rows(t) {
		if r.objects == "-" {
			continue
		}
		t.Run(r.repo+"/"+r.provider, func(t *testing.T) {
			overlay := fixture.Dir(t)
			base, err := filepath.Rel(overlay, corpus(r.repo, r.kustomizeDir))
			fixture.Check(t, err)
			fixture.Extract(t, overlay, fmt.Sprintf(reaching, base))
			for _, dir := range []string{corpus(r.repo, r.kustomizeDir), overlay} {
				stream, err := command.New("kustomize", "build", dir).Bytes(context.Background())
				fixture.Check(t, err)
				want, err := manifest.Parse("", stream)
				fixture.Check(t, err)
				result, err := kustomize.Build(context.Background(), kustomize.Request{Dir: dir, Inputs: cache.NewRecorder(nil)})
				fixture.Check(t, err)
				got, err := manifest.Parse("", result.Schemas.Restore(manifest.Join(result.Documents)))
				fixture.Check(t, err)
				fixture.Equal(t, len(got), len(want))
				for i := range want {
					fixture.Equal(t, got[i], want[i])
				}
				if len(result.Schemas) > 0 {
					shortcuts++
				} else if dir != overlay && r.crds != "0" {
					t.Log("built without the shortcut")
				}
			}
		})
	}
	if shortcuts < len(rows(t))/2 {
		t.Errorf("only %d builds took the shortcut", shortcuts)
	}
}

func TestAnIPAMMaintainersSettings(t *testing.T) {
	p, err := prepare(t, fmt.Sprintf(`default_registry: localhost:5000
allowed_contexts: ["kind-capi"]
kind_cluster_name: capi
provider_repos: [%s, %s]
enable_providers: [ipam-in-cluster]
extra_args:
  core: [--v=4]
  kubeadm-bootstrap: [--v=4]
  kubeadm-control-plane: [--v=4]
  docker: [--v=4]
debug: {ipam-in-cluster: {port: 30001}}`, corpus("cluster-api"), corpus("cluster-api-ipam-provider-in-cluster")))
	fixture.Check(t, err)
	fixture.Equal(t, len(p.Findings), 1)
	fixture.Contains(t, p.Findings[0].Error(), "is built with Cluster API v1.11", "set capi_version")
	objects, err := manifest.ReadFiles(slices.Concat(p.Providers[0].Files, p.Providers[1].Files)...)
	fixture.Check(t, err)
	var entries []string
	for _, o := range objects {
		if o.GetAPIVersion() == manifest.InventoryAPIVersion {
			entries = append(entries, o.Text("type")+" "+o.Text("providerName"))
		}
	}
	fixture.Equal(t, entries, []string{"CoreProvider cluster-api", "IPAMProvider in-cluster"})
	fixture.Contains(t, fixture.Read(t, p.Providers[0].Files[0]), "- --v=4")
	fixture.Contains(t, fixture.Read(t, p.Providers[1].Files[0]), "- --debug")
}
