//go:build e2e

package e2e

import (
	"archive/tar"
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/model/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/model/workload"
	"github.com/tilt-prepare/tilt-prepare/internal/supervisor"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/test/internal/harness"
)

func listen(t *testing.T, port int) {
	listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
	fixture.Check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
}

// With no kubelet, the test plays its part: it writes the pod's status, and a proxy answers for the log and the webhook.
func TestPodIsAdmittedAndAwaited(t *testing.T) {
	p := harness.New(t, harness.ExampleSettings(30001, harness.AllowLoopback)).WithExamples()
	cluster := p.StartCluster()
	var crashing, answering atomic.Bool
	p.Proxy(cluster, func(w http.ResponseWriter, r *http.Request) bool {
		if strings.HasSuffix(r.URL.Path, "/log") && crashing.Load() {
			fmt.Fprintln(w, "panic: the example's trace\n"+supervisor.CrashLoopMessage)
		}
		return strings.HasSuffix(r.URL.Path, "/log") || strings.Contains(r.URL.Path, "/proxy") && answering.Load()
	})
	fixture.Check(t, p.Apply(fixture.CRD("Certificate", "cert-manager.io", "v1")+fixture.CRD("Issuer", "cert-manager.io", "v1")))
	p.Run("tilt-prepare", "apply", "--inventory-crd")
	p.Fails("tilt-prepare apply ipam-example", "needs the image with your build")

	const namespace = "--namespace=ipam-example-system"
	podOf := func(image string) (name string) {
		fixture.Eventually(t, "a pod is admitted", func() bool {
			name = p.Get("pods "+namespace, `{.items[?(@.spec.containers[0].image=="`+image+`")].metadata.name}`)
			return name != ""
		})
		return name
	}
	setStatus := func(pod, status string) {
		p.Run("kubectl", "patch", "pod", pod, namespace, "--subresource=status", "--type=merge", `--patch={"status": `+status+`}`)
	}

	t.Log("Under a debugger, the pod passes the restricted level; a crash fails the apply with the log")
	applying := p.Start("tilt-prepare", "apply", "ipam-example", "--image=localhost/debug:1")
	pod := podOf("localhost/debug:1")
	fixture.Equal(t, p.Get("namespace ipam-example-system", `{.metadata.labels.pod-security\.kubernetes\.io/enforce}`), "restricted")
	fixture.Contains(t, p.Get("pod "+pod+" "+namespace, "{.spec.containers[0].command}"), "--debug")
	p.Fails("kubectl run unrestricted --image=x "+namespace+` --overrides={"spec":{"serviceAccountName":"ipam-example"}}`, "violates PodSecurity")
	crashing.Store(true)
	setStatus(pod, `{"containerStatuses": [{"name": "manager", "image": "x", "imageID": "x", "ready": false, "restartCount": 0, "state": {"running": {}}}]}`)
	applying.Await("apply failed")
	fixture.Contains(t, applying.String(), "panic: the example's trace")
	fixture.Lacks(t, applying.String(), "would violate")
	crashing.Store(false)

	t.Log("Without a debugger too; the apply ends only when the pod is ready and the webhook has its CA and answers")
	p.Replace("tilt-settings.yaml", "{port: 30001}", "")
	applying = p.Start("tilt-prepare", "apply", "ipam-example", "--image=localhost/plain:1")
	pod = podOf("localhost/plain:1")
	applying.Await("is not ready")
	applying.Expect("has not put a CA", func() { setStatus(pod, `{"conditions": [{"type": "Ready", "status": "True"}]}`) })
	applying.Expect("does not answer", func() {
		p.Run("kubectl", "patch", "validatingwebhookconfiguration", "ipam-example", `--patch={"webhooks": [{"name": "addresspools.ipam.example.com", "clientConfig": {"caBundle": "Y2E="}}]}`)
	})
	applying.Expect("ended: <nil>", func() { answering.Store(true) })
	fixture.Contains(t, applying.String(), "uid: "+p.Get("deployment ipam-example "+namespace, "{.metadata.uid}"))
}

func TestBuildForTheNodeAppliesCRDsFirst(t *testing.T) {
	p := harness.New(t, tiny("other-a"), fixture.Settings(harness.AllowLoopback+`providers:
  other-a:
    build_tags: loud
    ldflags: -X 'main.word=linked in'
    generate: {command: cp api/crd.yaml config/default/more.yaml, paths: api}`, "other-a"),
		"-- other-a/api/crd.yaml --\n"+fixture.CRD("Gadget", "example.com", "v1"))
	p.StartCluster()
	foreign := map[string]string{"amd64": "arm64", "arm64": "amd64"}[runtime.GOARCH]
	fixture.Check(t, p.Apply("{apiVersion: v1, kind: Node, metadata: {name: a}, status: {nodeInfo: {architecture: "+foreign+"}}}"))
	p.Run("tilt-prepare", "build", "other-a")
	fixture.Contains(t, p.Run("go", "version", "-m", ".tiltbuild/bin/other-a/manager"), "GOARCH="+foreign, "GOOS=linux", "CGO_ENABLED=0", "loud", "main.word=linked in")
	fixture.Contains(t, p.Run("go", "version", "-m", ".tiltbuild/bin/other-a/tilt-supervisor"), "GOARCH="+foreign, "CGO_ENABLED=0")

	p.Run("tilt-prepare", "apply", "other-a", "--image=x", "--wait=false")
	p.Replace("other-a/api/crd.yaml", "type: object", "type: object\n        description: regenerated")
	fixture.Contains(t, p.Run("tilt-prepare", "build", "other-a"), "Applied CustomResourceDefinition gadgets.example.com")
	fixture.Contains(t, p.Get("crd gadgets.example.com", "{.spec}"), "regenerated")

	p.Replace("tilt-settings.yaml", "providers:\n", "debug: {other-a: {race_detector: true}}\nproviders:\n")
	p.Fails("tilt-prepare build other-a", "race detector", "run: host")
	p.Run("kubectl", "delete", "node", "a")
	if runtime.GOOS == "linux" {
		p.Run("tilt-prepare", "build", "other-a")
		fixture.Contains(t, p.Run("go", "version", "-m", ".tiltbuild/bin/other-a/manager"), "-race=true", "-extldflags=-static")
	}
}

// container is the image's file layout in a chroot, with a process namespace of its own, as a user that is not root.
type container struct {
	*harness.Project
	root string
}

func asRoot(args ...string) []string {
	if os.Geteuid() == 0 {
		return args
	}
	return append([]string{"sudo", "--non-interactive"}, args...)
}

func (c container) exec(args ...string) []string {
	return asRoot(append([]string{"chroot", "--userspec=65532:65532", c.root}, args...)...)
}

// sync sends the binary as Tilt's live update does.
func (c container) sync() (string, error) {
	c.Run("tilt-prepare", "build", "other-a")
	binary := fixture.Read(c.T, c.Path(".tiltbuild/bin/other-a/manager"))
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	fixture.Check(c.T, writer.WriteHeader(&tar.Header{Name: supervisor.IncomingPath[1:], Mode: 0o755, Size: int64(len(binary))}))
	_, err := io.WriteString(writer, binary)
	fixture.Check(c.T, err)
	fixture.Check(c.T, writer.Close())
	extract := c.Command(c.exec("tar", "-C", "/", "-x", "-f", "-")...)
	extract.Stdin = &archive
	_, err = extract.Output(context.Background())
	fixture.Check(c.T, err)
	return c.Try(c.exec(supervisor.ReloadCommand...)...)
}

func startContainer(p *harness.Project) (container, *harness.Background) {
	c := container{p, p.Path("root")}
	p.Run("tilt-prepare", "build", "other-a")
	// Of the base image there is only tar and sleep. The user can write only to the live folder, as with a read-only root.
	p.Run("sh", "-ec", `cp -R .tiltbuild/bin/other-a root; mkdir root/proc root/dev
		for program in $(command -v tar) $(command -v sleep); do cp --parents -L $program $(ldd $program | grep -o '/[^ ]*') root; done
		chmod -R a+rX root; chmod 777 root/tilt-live`)
	objects, err := manifest.ReadFiles(p.Path(".tiltbuild/yaml/other-a.provider.yaml"))
	fixture.Check(p.T, err)
	controller, err := workload.Read(objects, "Deployment", "other-a", "manager")
	fixture.Check(p.T, err)
	const enter = `root=$0; mount -t proc proc "$root/proc"; mount --rbind /dev "$root/dev"; exec chroot --userspec=65532:65532 "$root" "$@"`
	args := asRoot("unshare", "--mount", "--pid", "--fork", "sh", "-ec", enter, c.root)
	running := p.Start(append(append(args, controller.Command...), controller.Args...)...)
	p.T.Cleanup(func() { c.signal("KILL") })
	fixture.Eventually(p.T, "the container is ready", func() bool {
		_, err := p.Try(c.exec(supervisor.ReadyCommand...)...)
		return err == nil
	})
	return c, running
}

// processes returns the IDs and names of those that run in the container.
func (c container) processes() map[string]string {
	output, _ := c.Try(asRoot("sh", "-c", `for p in /proc/[0-9]*; do [ "$p/root/tilt-live" -ef "$0/tilt-live" ] && echo "${p#/proc/}" "$(cat "$p/comm")"; done; true`, c.root)...)
	found := map[string]string{}
	for line := range strings.Lines(output) {
		pid, name, _ := strings.Cut(strings.TrimSpace(line), " ")
		found[pid] = name
	}
	return found
}

func (c container) signal(signal string) {
	for pid, name := range c.processes() {
		if name == supervisor.ProgramFile {
			c.Run(asRoot("sh", "-c", "kill -s "+signal+" "+pid)...)
		}
	}
}

func TestSupervisorInTheImage(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Fatal("this test needs Linux, and root or sudo, for chroot and unshare")
	}
	for _, debug := range []string{"", "debug: {other-a: {port: 30001}}"} {
		t.Run("settings "+debug, func(t *testing.T) {
			health := harness.FreePort()
			p := harness.New(t, tiny("other-a"), fixture.Settings(fmt.Sprintf("extra_args: {other-a: '--health-addr=127.0.0.1:%d'}\n%s", health, debug), "other-a"))
			p.Replace("other-a/config/default/manager.yaml", "9440", fmt.Sprint(health))
			c, running := startContainer(p)
			running.Await("tiny says first as user 65532")
			breakAndRead := func() string {
				debugger := harness.BreakAt(t, supervisor.DebugPort, filepath.Join(p.Dir, "other-a/main.go"), "fmt.Fprint(w, answer)", func() {
					go func() {
						if response, err := http.Get(fmt.Sprintf("http://127.0.0.1:%d/word", health)); err == nil {
							_ = response.Body.Close()
						}
					}()
				})
				return debugger.Read("answer")
			}
			running.Expect("tiny got user defined signal 1", func() { c.signal("USR1") })
			if debug != "" {
				fixture.Equal(t, breakAndRead(), "first")
				c.Run(c.exec(supervisor.ReadyCommand...)...)
			}
			count := len(c.processes())

			t.Log("A new binary replaces the old one, paused or not, and leaves no orphan")
			p.Replace("other-a/main.go", `"first"`, `"second"`)
			_, err := c.sync()
			fixture.Check(t, err)
			running.Await("tiny says second as user 65532")
			fixture.Equal(t, len(c.processes()), count)
			if debug != "" {
				fixture.Equal(t, breakAndRead(), "second")
			}

			t.Log("A crash fails the update with its log, and the next one recovers in the same container")
			p.Replace("other-a/main.go", `= "second"`, `= "crash"`)
			_, err = c.sync()
			fixture.Fails(t, err, "panic: tiny was told to crash", "exit status 2")
			_, err = c.Try(c.exec(supervisor.ReadyCommand...)...)
			fixture.Fails(t, err)
			running.Await(supervisor.CrashLoopMessage)
			p.Replace("other-a/main.go", `= "crash"`, `= "third"`)
			_, err = c.sync()
			fixture.Check(t, err)

			running.Expect("tiny got terminated", func() { c.signal("TERM") })
			running.Await("ended: <nil>")
		})
	}
}
