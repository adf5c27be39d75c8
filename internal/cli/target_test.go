package cli

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/cluster/embedded"
	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/command"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fakeapi"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// standInTilt loads the Tiltfile once, as Tilt does, and then stays up.
const standInTilt = `[ "$1" = version ] && echo v0.36.3 && exit
for flag; do case $flag in --context=*) context=${flag#*=};; esac; done
tilt-prepare --output=tilt --join-loop --kube-context="$context" >loaded.json
touch loaded
while sleep 0.05; do :; done`

// clusters is a provider's repo, and several fake clusters that note who is asked.
type clusters struct {
	t   *testing.T
	dir string
	// servers are by the name of their context. "current" is the user's current one.
	servers map[string]*fakeapi.Server

	mu      sync.Mutex
	reached map[string]bool
}

const ownSettings = "enable_core_provider: false\nrun: host\n"

// listedSettings are those of somebody who has always run on a cluster of their own.
const listedSettings = ownSettings + "enable_providers: [a]\nallowed_contexts: [current, other]\n"

func newClusters(t *testing.T, settings string) *clusters {
	fixture.OwnState(t)
	fixture.Program(t, "tilt", standInTilt)
	fixture.Program(t, "docker", "exit 1")
	fixture.Program(t, "podman", "exit 1")
	c := &clusters{t: t, servers: map[string]*fakeapi.Server{}, reached: map[string]bool{}}
	c.dir = fixture.Dir(t, fixture.Provider("a"), "-- a/main.go --\n-- a/tilt-settings.yaml --\n"+settings, `-- a/templates/cluster-template-small.yaml --
{apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, metadata: {name: "${CLUSTER_NAME}"}}`) + "/a"

	var kubeconfigs []string
	for _, name := range []string{"current", "other", "kind-capi-test", plan.EmbeddedContext} {
		api := fakeapi.Start(t)
		api.Create(fixture.CRD("Cluster", "cluster.x-k8s.io", "v1beta2"))
		api.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.reached[name] = true
			return r.URL.Path == "/readyz"
		})
		fixture.Write(t, api.Kubeconfig, fixture.Kubeconfig(name, api.URL))
		c.servers[name], kubeconfigs = api, append(kubeconfigs, api.Kubeconfig)
	}
	t.Setenv("KUBECONFIG", strings.Join(kubeconfigs[:3], ":"))
	return c
}

// standInForEmbedded gives the folder a running embedded cluster, whose programs only hold their locks.
func (c *clusters) standInForEmbedded() {
	dir := loop.Of(workdir.Dir(c.dir)).ClusterDir()
	fixture.Extract(c.t, dir, "-- cluster.json --\n{}\n-- keep-running --\n-- kubeconfig --\n"+
		fixture.Read(c.t, c.servers[plan.EmbeddedContext].Kubeconfig))
	for _, name := range []string{"etcd", "kube-apiserver", "kube-controller-manager"} {
		pidFile, err := os.Create(filepath.Join(dir, name+".pid"))
		fixture.Check(c.t, err)
		fixture.Check(c.t, syscall.Flock(int(pidFile.Fd()), syscall.LOCK_EX))
		program := exec.Command("sleep", "600")
		program.Dir, program.ExtraFiles = dir, []*os.File{pidFile}
		fixture.Check(c.t, program.Start())
		fmt.Fprintln(pidFile, program.Process.Pid)
		fixture.Check(c.t, pidFile.Close())
		c.t.Cleanup(func() { _, _ = program.Process.Kill(), program.Wait() })
	}
}

// run runs a call of the program, and returns all that it prints and the clusters that it has asked.
func (c *clusters) run(call string) (output string, reached []string) {
	c.mu.Lock()
	clear(c.reached)
	c.mu.Unlock()

	var printed strings.Builder
	// Some calls fail once they have reached their cluster, since nothing is built.
	_ = command.Command{Args: append([]string{"tilt-prepare"}, strings.Fields(call)...), Dir: c.dir}.Stream(context.Background(), &printed)

	c.mu.Lock()
	defer c.mu.Unlock()
	return printed.String(), slices.Sorted(maps.Keys(c.reached))
}

// startLoop runs a command that runs Tilt, and waits until that has loaded.
func (c *clusters) startLoop(commandLine string) {
	cmd := exec.Command("sh", "-c", "exec "+commandLine)
	cmd.Dir = c.dir
	fixture.Check(c.t, cmd.Start())
	c.t.Cleanup(func() {
		c.run("stop")
		_ = cmd.Wait()
	})
	fixture.Eventually(c.t, "Tilt has loaded", func() bool { return os.Remove(c.dir+"/loaded") == nil })
	fixture.Lacks(c.t, fixture.Read(c.t, c.dir+"/loaded.json"), `"error"`)
}

// writingCommands has a call of each command that writes to a cluster, or deletes from one, and that a person runs.
var writingCommands = []string{
	"apply --inventory-crd", "apply a", "run a", "delete a", "image a --ref a",
	"template apply small --cluster-name one", "template delete small", "template delete --all", "doctor",
}

func TestWhichClusterACommandReaches(t *testing.T) {
	const embedded, inSettings = plan.EmbeddedContext, "management_cluster: embedded\n"
	for name, test := range map[string]struct {
		settings, flags string
		before          func(*clusters)
		// want is the one cluster that is reached. If it is "", each command must refuse, in the words of refusal.
		want, refusal string
	}{
		"the current context":              {settings: listedSettings, want: "current"},
		"--kube-context":                   {settings: listedSettings, flags: "--kube-context other", want: "other"},
		"--cluster kind":                   {settings: listedSettings, flags: "--cluster kind", want: "kind-capi-test"},
		"--cluster embedded":               {settings: listedSettings, flags: "--cluster embedded", want: embedded},
		"management_cluster":               {settings: listedSettings + inSettings, want: embedded},
		"--kube-context over the settings": {settings: listedSettings + inSettings, flags: "--kube-context other", want: "other"},
		"settings that only give a value":  {settings: ownSettings, want: embedded},
		"a context that is not allowed":    {settings: ownSettings, flags: "--kube-context other", refusal: "is not a local cluster"},
		"two flags":                        {settings: listedSettings, flags: "--cluster embedded --kube-context other", refusal: "each name a cluster"},
		"a running up": {settings: listedSettings, want: "other", before: func(c *clusters) {
			c.startLoop("tilt-prepare up --kube-context other")
			fixture.Check(c.t, os.RemoveAll(c.dir+"/.tiltbuild"))
		}},
		"a running up on the embedded cluster": {settings: listedSettings, want: embedded, before: func(c *clusters) {
			c.startLoop("tilt-prepare up --cluster embedded")
		}},
		"a running Tilt, from a shell in which its context's name means another": {settings: listedSettings, want: "other", before: func(c *clusters) {
			c.startLoop("tilt up --context=other")
			fixture.Write(c.t, c.servers["other"].Kubeconfig, fixture.Kubeconfig("other", c.servers["current"].URL))
		}},
		"--kube-context over a running up": {settings: listedSettings, flags: "--kube-context current", want: "current", before: func(c *clusters) {
			c.startLoop("tilt-prepare up --kube-context other")
		}},
		"an up that has ended": {settings: listedSettings, refusal: "last `up` ran on other", before: func(c *clusters) {
			c.startLoop("tilt-prepare up --kube-context other")
			c.run("stop")
		}},
		"a plain Tilt that has ended since": {settings: listedSettings, want: "current", before: func(c *clusters) {
			for _, commandLine := range []string{"tilt-prepare up --cluster embedded", "tilt up --context=current"} {
				c.startLoop(commandLine)
				c.run("stop")
			}
		}},
		"settings that were written after an up with none": {settings: ownSettings, want: embedded, before: func(c *clusters) {
			fixture.Check(c.t, os.Remove(c.dir+"/tilt-settings.yaml"))
			c.startLoop("tilt-prepare up")
			c.run("stop")
			fixture.Write(c.t, c.dir+"/tilt-settings.yaml", ownSettings+"enable_providers: [a]")
		}},
	} {
		t.Run(name, func(t *testing.T) {
			c := newClusters(t, test.settings)
			c.standInForEmbedded()
			if test.before != nil {
				test.before(c)
			}
			// The doctor asks Tilt for its version.
			fixture.Program(t, "tilt", "echo v0.36.0")

			for _, call := range writingCommands {
				output, reached := c.run(call + " " + test.flags)
				if !slices.Equal(reached, strings.Fields(test.want)) || !strings.Contains(output, test.refusal) {
					t.Errorf("%s reached %q, and printed:\n%s", call, reached, output)
				}
			}
		})
	}
}

func TestWhichClusterIsStoppedOrDeleted(t *testing.T) {
	c := newClusters(t, listedSettings+"management_cluster: embedded\nbuild_engine: docker")
	calls := fixture.Engine(t, "docker", "ps*) echo capi-test;;")
	c.standInForEmbedded()
	for _, name := range []string{plan.EmbeddedContext, "kind-capi-test"} {
		c.servers[name].Create("{apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, metadata: {name: costly, namespace: default}}")
	}
	refuses := func(call, want string, parts ...string) {
		t.Helper()
		output, reached := c.run(call)
		fixture.Contains(t, output, parts...)
		fixture.Equal(t, strings.Join(reached, " "), want)
	}

	refuses("cluster down", plan.EmbeddedContext, "still manages default/costly", "tilt-prepare exec --cluster embedded -- tilt-prepare template delete --all")
	refuses("cluster down --cluster kind", "kind-capi-test", "tilt-prepare exec --cluster kind -- kubectl delete clusters")
	refuses("cluster down --force --kube-context other", "", "--kube-context names other")
	refuses("cluster stop --kube-context other", "", "only the embedded cluster")

	t.Log("While up runs, also after git clean")
	c.startLoop("tilt-prepare up")
	fixture.Check(t, os.RemoveAll(c.dir+"/.tiltbuild"))
	for _, call := range []string{"cluster down --force", "cluster stop"} {
		refuses(call, "", "`tilt-prepare up` is running")
	}
	refuses("up", "", "already running")
	refuses("exec --kube-context other -- true", "", "this folder's loop runs on "+plan.EmbeddedContext)
	refuses("exec --tilt-settings-file other.yaml -- true", "", "does not run on")
	fixture.Lacks(t, calls(), "rm ")

	t.Log("A mistake in the settings keeps nothing running")
	own := embedded.Of(workdir.Dir(c.dir), io.Discard)
	fixture.Write(t, c.dir+"/tilt-settings.yaml", "run: [")
	c.run("stop")
	fixture.Equal(t, own.Running(), true)
	c.run("cluster stop")
	fixture.Equal(t, []bool{own.Running(), own.Exists()}, []bool{false, true})
}

func TestAHookMayCallTheProgram(t *testing.T) {
	c := newClusters(t, "enable_core_provider: false\nallowed_contexts: [other]\n"+
		"templates: {small: {before: 'tilt-prepare apply a --image a --wait=false && true'}}")
	t.Setenv("TILT_PREPARE_RESOURCE", "a button's")
	t.Setenv("KUBECONFIG", c.servers["other"].Kubeconfig)
	c.servers["other"].Create(string(manifest.InventoryCRD))
	c.run("apply a --image a --wait=false")
	fixture.Equal(t, len(c.servers["other"].Names("Lease")), 1)

	output, _ := c.run("template apply small")
	fixture.Contains(t, output, "Created the cluster")
}

// setAside renames the folder, puts a fresh clone in its place, and returns the new path of the first.
func (c *clusters) setAside() string {
	aside := c.dir + ".old"
	fixture.Check(c.t, os.Rename(c.dir, aside))
	fixture.Check(c.t, os.CopyFS(c.dir, os.DirFS(aside)))
	fixture.Check(c.t, os.RemoveAll(c.dir+"/.tiltbuild"))
	return aside
}

func TestACommandThatOnlyLooksMovesNoCluster(t *testing.T) {
	c := newClusters(t, listedSettings+"management_cluster: embedded\n")
	c.standInForEmbedded()
	c.run("cluster up")
	clone, aside := c.dir, c.setAside()

	// Looking in the new clone does not make the cluster that one's, either.
	for _, dir := range []string{clone, aside} {
		c.dir = dir
		for _, call := range []string{"status", "why", "logs", "check", "doctor", "explain a", "template list", "cluster config", ""} {
			c.run(call)
			fixture.Read(t, loop.Of(workdir.Dir(clone)).ClusterDir()+"/cluster.json")
		}
	}
	output, _ := c.run("cluster up")
	fixture.Contains(t, output, "has moved with it")
}

func TestAClusterStaysWithTheFolderThatLastUsedIt(t *testing.T) {
	for name, use := range map[string]func(*clusters){
		"up":             func(c *clusters) { c.startLoop("tilt-prepare up") },
		"cluster up":     func(c *clusters) { c.run("cluster up") },
		"template apply": func(c *clusters) { c.run("template apply small --cluster-name one") },
	} {
		t.Run(name, func(t *testing.T) {
			c := newClusters(t, listedSettings+"management_cluster: embedded\n")
			c.standInForEmbedded()
			c.run("cluster up")
			clone, aside := c.dir, c.setAside()
			use(c)

			c.dir = aside
			output, _ := c.run("cluster down --force")
			c.dir = clone
			fixture.Contains(t, output, "another folder", "has no embedded cluster")
			fixture.Equal(t, embedded.Of(workdir.Dir(clone), io.Discard).Running(), true)
		})
	}
}
