package host_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fakeapi"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

// serving returns a controller that notes its start and its end, and then waits.
func serving(name string) string {
	return `[ "$1" = --help ] && exit
trap 'echo "` + name + ` ends" >>NOTES/events; exit' TERM
echo "` + name + ` starts with $(cat etc/a/level)" >>NOTES/events
sleep 600 & wait`
}

// start runs the controller until the test ends, and returns once it is ready.
func (p scripted) start() {
	ctx, stop := context.WithCancel(fakeapi.Patience(p.t))
	session, ended := p.session(), make(chan error, 1)
	go func() { ended <- session.Run(ctx, "a") }()
	p.t.Cleanup(func() {
		stop()
		fixture.Check(p.t, <-ended)
	})
	p.awaitLog("a is ready")
}

func (p scripted) awaitLog(text string) {
	p.t.Helper()
	fixture.Eventually(p.t, "the log has "+text, func() bool { return strings.Contains(p.api.Log.String(), text) })
}

func TestTheOldProcessAndItsFilesStayUntilTheNewOneCanStart(t *testing.T) {
	const volumes, mounts = "volumes: [{name: a, configMap: {name: a}}],", "volumeMounts: [{name: a, mountPath: /etc/a}]"
	objects := func(level, version string) string {
		return "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: a-system}, data: {level: " + level + "}}\n" +
			fixture.CRD("Rack", "example.com", version)
	}
	const login = "{apiVersion: v1, kind: Secret, metadata: {name: login, namespace: a-system}}"

	for name, test := range map[string]struct {
		version, volumes, container string
		cause                       string
		mend                        func(*fakeapi.Server)
	}{
		"the cluster refuses a CRD": {
			"v1", volumes, mounts, "racks.example.com: v2",
			func(api *fakeapi.Server) { api.Remove("CustomResourceDefinition racks.example.com") },
		},
		"a volume's Secret is missing": {
			"v2", "volumes: [{name: a, configMap: {name: a}}, {name: login, secret: {secretName: login}}],",
			"volumeMounts: [{name: login, mountPath: /login}, {name: a, mountPath: /etc/a}]", "needs Secret a-system/login",
			func(api *fakeapi.Server) { api.Create(login) },
		},
		"a variable's Secret is missing": {
			"v2", volumes, mounts + ", envFrom: [{secretRef: {name: login}}]", "needs Secret a-system/login",
			func(api *fakeapi.Server) { api.Create(login) },
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := newScripted(t, serving("old"))
			p.setPod(volumes, mounts)
			p.setObjects(objects("low", "v2"))
			p.start()
			root := filepath.Join(p.dir, ".tiltbuild/state/a/root")
			certificate := filepath.Join(root, "tmp/k8s-webhook-server/serving-certs/tls.crt")
			issued := fixture.Read(t, certificate)
			fixture.Write(t, root+"/tmp/scratch", "its own")

			p.setPod(test.volumes, test.container)
			p.setObjects(objects("high", test.version))
			p.install(serving("new"))
			p.awaitLog("runs on as it was")
			fixture.Contains(t, p.api.Log.String(), test.cause)
			fixture.Equal(t, p.note("events"), "\nold starts with low\n")
			fixture.Equal(t, fixture.Read(t, root+"/etc/a/level"), "low")
			fixture.Equal(t, fixture.Read(t, root+"/tmp/scratch"), "its own")
			fixture.Equal(t, fixture.Read(t, certificate), issued)

			test.mend(p.api)
			p.install(serving("newer"))
			fixture.Eventually(t, "it is replaced", func() bool { return strings.HasSuffix(p.note("events"), "newer starts with high\n") })
			fixture.Contains(t, p.note("events"), "old starts with low\nold ends\n")
			_, err := os.Stat(root + "/tmp/scratch")
			fixture.Fails(t, err, "no such file")
		})
	}
}
