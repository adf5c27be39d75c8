package template

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fakeapi"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

func usersOwn(kind, name string) string {
	return "{apiVersion: cluster.x-k8s.io/v1beta2, kind: " + kind + ", metadata: {name: " + name + ", namespace: default}}"
}

// enable enables providers among a and b, which have the same templates.
func (p *project) enable(names ...string) { p.write(provider("b"), fixture.Settings("", names...)) }

func TestANameThatIsNotTheTemplatesOwnIsRefused(t *testing.T) {
	for name, test := range map[string]struct {
		before   func(*project)
		template string
	}{
		"the user's Cluster":       {func(p *project) { p.Create(usersOwn("Cluster", "one")) }, "a-small"},
		"the user's ClusterClass":  {func(p *project) { p.Create(usersOwn("ClusterClass", "quick")) }, "a-quick.clusterclass"},
		"another provider's":       {func(p *project) { p.apply("b-small", "CLUSTER_NAME=one") }, "a-small"},
		"another provider's class": {func(p *project) { p.apply("b-quick.clusterclass") }, "a-quick.clusterclass"},
		"one that was made again": {func(p *project) {
			p.apply("a-small", "CLUSTER_NAME=one")
			p.Create(usersOwn("Cluster", "one"))
		}, "a-small"},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t, "")
			p.enable("a", "b")
			test.before(p)
			p.Writes("apply")
			p.write(fixture.Settings("templates: {"+test.template+": {before: exit 1}}", "a", "b"))
			fixture.Fails(t, p.try(fakeapi.Patience(t), test.template, "CLUSTER_NAME=one"), "was not made from this template")
			fixture.Equal(t, p.Writes("apply"), nil)
		})
	}
}

func TestAUsersClusterUnderAnOldNameSurvivesWithWhatItMayUse(t *testing.T) {
	p := newProject(t, "")
	p.apply("small", "CLUSTER_NAME=one")
	p.apply("small", "CLUSTER_NAME=two")
	p.Create(usersOwn("Cluster", "one"))
	fixture.Equal(t, p.delete(Selection{}), []string{"Cluster default/two", "Secret default/two-login"})
	fixture.Contains(t, p.Log.String(), "Left Cluster default/one", "delete cluster.cluster.x-k8s.io one --namespace default")

	p.Remove("Cluster default/one")
	fixture.Equal(t, p.delete(Selection{}), []string{"ConfigMap common/identity", "Secret default/one-login"})
	fixture.Equal(t, len(p.Names("ConfigMap tilt-prepare/")), 0)
}

func TestAUsersClassUnderAnOldNameSurvivesWithItsTemplates(t *testing.T) {
	p := newProject(t, "")
	p.write("-- a/templates/clusterclass-quick.yaml --\n" + usersOwn("ClusterClass", "quick") +
		"\n---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: machine-template}}")
	p.apply("quick.clusterclass")
	p.Create(usersOwn("ClusterClass", "quick"))
	fixture.Equal(t, p.delete(Selection{Template: "quick.clusterclass"}), nil)
	p.Remove("ClusterClass default/quick")
	fixture.Equal(t, p.delete(Selection{Template: "quick.clusterclass"}), []string{"ConfigMap default/machine-template"})
}

func TestAnotherTemplatesClusterUnderAnOldName(t *testing.T) {
	for _, first := range []string{"a-small", "b-small"} {
		p := newProject(t, "")
		p.enable("a", "b")
		p.apply("a-small", "CLUSTER_NAME=one")
		p.Remove("Cluster default/one")
		p.apply("b-small", "CLUSTER_NAME=one")
		p.delete(Selection{Template: first})
		fixture.Equal(t, []bool{p.Has("Cluster default/one"), p.Has("Secret default/one-login")},
			[]bool{first == "a-small", first == "a-small"})
	}
}

func TestARecordBelongsToItsProviderAndFlavor(t *testing.T) {
	clusters := func(deleted []string) []string {
		return slices.DeleteFunc(deleted, func(name string) bool { return !strings.HasPrefix(name, "Cluster ") })
	}
	p := newProject(t, "")
	p.apply("small", "CLUSTER_NAME=of-a")
	p.enable("b")
	fixture.Equal(t, p.delete(Selection{Template: "small"}), nil)
	fixture.Contains(t, p.Log.String(), "template delete --all --namespace default --cluster-name of-a")
	p.apply("small", "CLUSTER_NAME=of-b")

	p.enable("a", "b")
	p.apply("a-small", "CLUSTER_NAME=of-a", "ZONE=changed")
	found, err := FindCluster(t.Context(), p.Client(), p.plan, Selection{Template: "b-small"})
	fixture.Check(t, err)
	fixture.Equal(t, found.Name, "of-b")
	fixture.Equal(t, clusters(p.delete(Selection{Template: "a-small"})), []string{"Cluster default/of-a"})

	p.write("-- more/cluster-template-small.yaml --"+small, fixture.Settings("template_dirs: {b: [b/templates, more]}", "b"))
	fixture.Equal(t, p.delete(Selection{Template: "b-more-small"}), nil)
	fixture.Equal(t, clusters(p.delete(Selection{Template: "b-templates-small"})), []string{"Cluster default/of-b"})
}

func TestASharedObjectGoesWithItsLastCluster(t *testing.T) {
	p := newProject(t, "")
	p.apply("small", "CLUSTER_NAME=one")
	p.apply("small", "CLUSTER_NAME=two")
	fixture.Equal(t, p.delete(Selection{ClusterName: "one"}), []string{"Cluster default/one", "Secret default/one-login"})
	fixture.Equal(t, p.delete(Selection{ClusterName: "two"}),
		[]string{"Cluster default/two", "ConfigMap common/identity", "Secret default/two-login"})
	fixture.Equal(t, len(p.Names("ConfigMap tilt-prepare/")), 0)
}

func TestDeletingSparesClaimsAndWhatAProviderShips(t *testing.T) {
	p := newProject(t, "")
	p.write("-- a/templates/cluster-template-small.yaml --"+small+"---\n{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: v}}\n",
		"-- a/config/default/more.yaml --\n{apiVersion: v1, kind: ConfigMap, metadata: {name: identity, namespace: common}}")
	p.apply("small", "CLUSTER_NAME=one")
	fixture.Equal(t, p.delete(Selection{}), []string{"Cluster default/one", "Secret default/one-login"})
	fixture.Contains(t, p.Log.String(), "delete persistentvolumeclaim v", "which provider/a still uses")
}

func TestWhatTheUserMadeOutlivesTheOwnersThatAControllerGaveIt(t *testing.T) {
	const cluster, set, plane = "Cluster default/one", "ResourceSet default/one", "Service default/plane"
	p := newProject(t, "")
	p.Create(fixture.CRD("ResourceSet", "example.com", "v1"))
	p.write("-- a/templates/cluster-template-small.yaml --" + small +
		"---\n{apiVersion: example.com/v1, kind: ResourceSet, metadata: {name: \"${CLUSTER_NAME}\"}}\n")
	p.apply("small", "CLUSTER_NAME=one")
	p.apply("small", "CLUSTER_NAME=two")

	for _, o := range []struct{ kind, name, author, owner string }{
		{"ConfigMap", "cni", "kubectl-create", set},
		{"Secret", "csi", "kubectl-client-side-apply", set},
		{"Service", "plane", "manager", cluster},
		{"Secret", "kubeconfig", "manager", plane},
		{"Secret", "own-ca", "kubectl-create", plane},
	} {
		name := o.kind + " default/" + o.name
		p.Create("{apiVersion: v1, kind: " + o.kind + ", metadata: {namespace: default, name: " + o.name + "}}")
		p.Wrote(o.author, name, `{"f:data": {}}`)
		p.Adopt("manager", o.owner, name)
	}
	p.Adopt("manager", cluster, "Secret default/one-login")
	p.Adopt("manager", cluster, "Secret default/two-login")

	p.delete(Selection{ClusterName: "one"})
	fixture.Equal(t, slices.Concat(p.Names("ConfigMap default/"), p.Names("Secret"), p.Names("Service")),
		[]string{"ConfigMap default/cni", "Secret default/csi", "Secret default/own-ca", "Secret default/two-login"})
	fixture.Contains(t, p.Log.String(), "Kept ConfigMap default/cni, which tilt-prepare did not create, from going with "+set,
		"Kept Secret default/two-login, which the cluster default/two still uses")
	fixture.Equal(t, strings.Count(p.Log.String(), "Kept"), 4)
}

func TestWhatTheUsersPartOfAClusterOwnsIsKeptToo(t *testing.T) {
	const workers, login = "MachineDeployment default/workers", "Secret default/mine"
	p := newProject(t, "")
	p.Create(fixture.CRD("MachineDeployment", "cluster.x-k8s.io", "v1beta2"))
	p.apply("small", "CLUSTER_NAME=one")
	p.Create(usersOwn("MachineDeployment", "workers") + "\n---\n{apiVersion: v1, kind: Secret, metadata: {namespace: default, name: mine}}")
	p.Wrote("kubectl-create", workers, `{"f:spec": {}}`)
	p.Wrote("kubectl-create", login, `{"f:data": {}}`)
	p.Adopt("manager", "Cluster default/one", workers)
	p.Adopt("manager", workers, login)

	p.delete(Selection{})
	fixture.Contains(t, p.Log.String(), "Kept "+workers, "the core deletes it all the same", "Kept "+login)
}

func TestAClusterIsNotDeletedWhileWhatItOwnsCannotBeListed(t *testing.T) {
	p := newProject(t, "")
	p.apply("small", "CLUSTER_NAME=one")
	p.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		refused := strings.HasSuffix(r.URL.Path, "/services")
		if refused {
			fakeapi.Refuse(w, http.StatusForbidden, "", "not for you")
		}
		return refused
	})

	err := Delete(fakeapi.Patience(t), p.Client(), p.plan, Selection{})
	fixture.Fails(t, err, "could not delete Cluster default/one", "services: not for you", "kubectl")
	fixture.Equal(t, p.Writes("delete"), nil)

	p.Intercept(nil)
	fixture.Equal(t, p.delete(Selection{})[0], "Cluster default/one")
}
