package host

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/redact"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// withPod prepares a provider on the embedded cluster. pod has more of its pod's fields, and container of its container's.
func withPod(t *testing.T, pod, container, files string) *plan.Plan {
	fixture.OwnState(t)
	dir := fixture.Dir(t, fixture.Provider("a"), fixture.Settings("management_cluster: embedded\nproviders: {a: {pass_env: PASSED}}", "a"), fmt.Sprintf(`
-- a/go.mod --
module example.com/a
-- a/main.go --
package main
import _ "example.com/a/app"
-- a/hack/tool/main.go --
package main
import "k8s.io/client-go/rest"
var _, _ = rest.InClusterConfig()
-- a/config/default/manager.yaml --
apiVersion: apps/v1
kind: Deployment
metadata: {name: a, namespace: a-system}
spec: {template: {spec: {%s containers: [{name: manager, image: example.com/a, %s}]}}}
`, pod, container), files)

	p, err := prepare.Run(t.Context(), prepare.Options{Dir: dir})
	fixture.Check(t, err)
	fixture.Check(t, p.Err())
	return p
}

const (
	keysVolume = "volumes: [{name: keys, secret: {secretName: keys}}],"
	keysMount  = "volumeMounts: [{name: keys, mountPath: /keys/}]"
)

func TestWhatTheHostLacksIsKnownBeforeAnyBuild(t *testing.T) {
	code := func(text string) string { return "-- a/app/app.go --\npackage app\n" + text }
	const podName = "env: [{name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]"
	t.Setenv("EXPORTED", "1")
	t.Setenv("PASSED", "1")

	for name, test := range map[string]struct {
		pod, container, files string
		want                  []string
	}{
		"nothing":           {},
		"an init container": {pod: "initContainers: [{name: fetch}],", want: []string{"the init container fetch does not run"}},
		"sidecars": {
			container: "}, {name: proxy, image: example.com/kube-rbac-proxy}, {name: vault, image: vault",
			want:      []string{"the sidecar vault does not run"},
		},
		"a mount":                  {pod: keysVolume, container: keysMount, want: []string{"/keys is the pod's volume keys"}},
		"a mount with an argument": {pod: keysVolume, container: keysMount + ", args: [--key=/keys/one]"},
		"a mount with a variable":  {pod: keysVolume, container: keysMount + ", env: [{name: KEYS, value: /keys}]"},
		"a mount with a default":   {pod: keysVolume, container: keysMount, files: code(`var _ = flag.String("key", "/keys/one", "")`)},
		"a mount in the code": {
			pod: keysVolume, container: keysMount, files: code(`const other, key = "/keysmith", "/keys/one"`),
			want: []string{"app/app.go:2: a: /keys is the pod's volume keys"},
		},
		"scratch space": {
			pod:       "volumes: [{name: tmp, emptyDir: {}}, {name: cache, emptyDir: {}}],",
			container: "volumeMounts: [{name: tmp, mountPath: /tmp}, {name: cache, mountPath: /cache}]",
		},
		"the in-cluster config": {
			files: code("import r \"k8s.io/client-go/rest\"\nvar _, _ = r.InClusterConfig()"),
			want:  []string{"app/app.go:3: a: rest.InClusterConfig works only in a pod"},
		},
		"the account's folder": {
			files: code(`const file = "` + accountFolder + `/namespace"`), want: []string{"app/app.go:2: a: only a pod has the service account's folder"},
		},
		"its pod's name": {container: podName},
		"its pod": {
			container: podName, want: []string{"there is no Pod of the name that it is given, a-host"},
			files: "-- a/config/default/more.yaml --\n{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: a}, rules: [{resources: [pods]}]}",
		},
		"the image": {
			container: "env: [{name: IN_POD, value: x}]",
			files: `-- a/Dockerfile --
FROM golang AS build
ENV CGO_ENABLED=0
COPY . /src
FROM scratch
ENV PATH=/bin IN_POD=1 PASSED=1 EXPORTED=1 TOKEN=hunter2 CHARTS=/charts
COPY --from=build /src/operator .
COPY --from=build /etc/ssl/certs /etc/ssl/certs
COPY LICENSE /licenses/
COPY charts charts
COPY --from=tools /bin/helm /
ENTRYPOINT ["/operator"]`,
			want: []string{"Dockerfile:5: a: the image's ENV has no effect on the host: EXPORTED, TOKEN, CHARTS;",
				"Dockerfile:9: a: the image's /charts is not there", "Dockerfile:10: a: the image's /helm is not there"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := withPod(t, test.pod, test.container, test.files)
			found := finding.Texts(Differences(p, &p.Providers[0]))
			all := strings.Join(found, "\n")
			fixture.Contains(t, all, test.want...)
			fixture.Lacks(t, all, "hunter2")
			if len(found) != len(test.want) {
				t.Errorf("it finds:\n%s", all)
			}
		})
	}
}

func TestTheErrorOfAControllerHasItsLastWordsAndWhatTheyPointTo(t *testing.T) {
	p := withPod(t, keysVolume+"initContainers: [{name: fetch}],", keysMount, "-- a/Dockerfile --\nFROM scratch\nENV CHARTS=/c")
	p.Providers[0].UnsetVariables = []string{"CLOUD_KEY"}
	secrets := &redact.Secrets{}
	secrets.Add("hunter2-hunter2")
	explain := func(cause error, words string) string {
		c := &controller{runner: &Runner{Plan: p, Provider: &p.Providers[0], Secrets: secrets}, log: newControllerLog(io.Discard)}
		fmt.Fprintln(c.log, words)
		return c.explain(t.Context(), cause).Error()
	}
	ended := ownFailure{errors.New("the controller ended (exit status 1)")}

	const guess = "The host also differs"
	for words, want := range map[string]string{
		"open /keys/one: no such file or directory":                    "/keys is the pod's volume keys",
		"CHARTS must be set":                                           "Dockerfile:2: the image's ENV",
		"unable to load in-cluster configuration, KUBERNETES_SERVICE_": "use controller-runtime's GetConfig",
		"open " + accountFolder + "/namespace: no such file":           "only a pod has the service account's folder",
		"unable to find leader election namespace: not running":        "no flag that is known turns it off",
		"dial tcp: lookup db.a-system.svc: no such host":               "the names of Services do not resolve",
		`err="pods \"a-host\" not found"`:                              "there is no Pod",
		"listen tcp :1: bind: address already in use":                  "needs port 1, which is taken by",
		"no idea": guess,
	} {
		text := explain(ended, words)
		fixture.Contains(t, text, "exit status 1", "Its last words were:\n  "+words, want, "a value for CLOUD_KEY")
		fixture.Lacks(t, text, "init container")
		fixture.Equal(t, strings.Contains(text, guess), want == guess)
	}
	for _, refusal := range []string{"unknown flag: --v", "flag provided but not defined: -v"} {
		text := explain(ended, refusal+"\nUsage:"+strings.Repeat("\n  -other", 9))
		fixture.Contains(t, text, "It has no flag -", "extra_args")
		fixture.Lacks(t, text, "pass_env")
	}
	fixture.Contains(t, explain(ended, "no idea"), "`management_cluster: kind` and `run: pod`")
	fixture.Contains(t, explain(ownFailure{errors.New("the controller ended (exit status 0)")}, "Usage:"), "set go_main")
	fixture.Lacks(t, explain(ended, strings.Repeat("x", maxWords-9)+"hunter2-hunter2"), "hunter2")
	fixture.Equal(t, explain(errors.New("a Secret is missing"), "an earlier line"), "a Secret is missing")
}
