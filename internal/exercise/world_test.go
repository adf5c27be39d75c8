package exercise

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare"
	"github.com/tilt-prepare/tilt-prepare/internal/session"
	"github.com/tilt-prepare/tilt-prepare/internal/status"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/command"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/redact"
	"github.com/tilt-prepare/tilt-prepare/internal/template/discover"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fakeapi"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

func TestMain(m *testing.M) {
	// The controller of these tests takes its turn before each look, so no result depends on the time that passes.
	tick, restTime, refusalDelay, maxPatiences = 2*time.Millisecond, 6*time.Millisecond, 0, 1e6

	state, err := os.MkdirTemp("", "exercise")
	if err == nil {
		err = os.Setenv("XDG_STATE_HOME", state)
	}
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(state)
	m.Run()
}

const (
	serverGroup = "infrastructure.cluster.x-k8s.io"

	aServer = `---
apiVersion: infrastructure.cluster.x-k8s.io/v1
kind: Server
metadata:
  name: ${CLUSTER_NAME}
  labels: {cluster.x-k8s.io/cluster-name: "${CLUSTER_NAME}"}
`
	aClusterWithAServer = `
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata: {name: "${CLUSTER_NAME}"}
spec: {paused: false}
---
apiVersion: v1
kind: Secret
metadata: {name: "${CLUSTER_NAME}-key"}
` + aServer
)

// world is a fake cluster with one infrastructure provider, whose kind is Server and whose cloud is a folder.
type world struct {
	*fakeapi.Server
	t          *testing.T
	dir, cloud string
	options    Options
	controller *controller

	// beforeWrite sees each request of exercise that may change something.
	beforeWrite func(*http.Request)
	serving     sync.RWMutex
}

func newWorld(t *testing.T, objects string) *world {
	w := &world{Server: fakeapi.Start(t), t: t, cloud: t.TempDir(), beforeWrite: func(*http.Request) {}}
	crds := fixture.CRD("Server", serverGroup, "v1")
	w.dir = fixture.Dir(t, fixture.Provider("infrastructure-a"), fixture.Settings(fakeapi.Allow+"host_address: 127.0.0.1\ncheck: {ignore: [{check: contract, object: Server}]}", "infrastructure-a"))
	fixture.Write(t, filepath.Join(w.dir, "infrastructure-a/config/default/more.yaml"), crds)
	fixture.Write(t, filepath.Join(w.dir, "objects.yaml"), objects)

	// The journal goes by the UID of kube-system.
	w.Create(crds + fixture.CRD("Cluster", manifest.ClusterGroup, "v1beta2") +
		fmt.Sprintf("---\n{apiVersion: v1, kind: Namespace, metadata: {name: kube-system, uid: %s}}", rand.Text()))

	file, err := discover.FromFile(filepath.Join(w.dir, "objects.yaml"))
	fixture.Check(t, err)
	w.options = Options{
		Template: file, IsFile: true, Inputs: map[string]string{}, Inventory: command.New("ls", w.cloud),
		Steps: []string{"nudge", "convert", "move", "retry", "abort"}, Timeout: 30 * time.Millisecond, Command: []string{"exercise", "a b"},
	}

	w.controller = &controller{world: w, seen: map[types.UID]string{}}
	w.Intercept(w.intercept)
	w.Admit(func(o, live *manifest.Object, _ func(string) *manifest.Object) error {
		if live == nil && !o.Ref().IsCRD() {
			o.Remove("status")
		}
		return nil
	})
	return w
}

// intercept gives the controller a turn before each list of its objects, and passes the probe of the gate on.
func (w *world) intercept(response http.ResponseWriter, request *http.Request) bool {
	w.serving.RLock()
	defer w.serving.RUnlock()
	switch {
	case request.Method == http.MethodGet && strings.HasSuffix(request.URL.Path, "/servers"):
		w.controller.reconcileAll()
	case request.URL.Query().Has("dryRun"):
		w.askGate("CREATE", "someone", nil, nil)
	case request.Method != http.MethodGet:
		w.beforeWrite(request)
	}
	w.ServeHTTP(response, request)
	return true
}

// awaitRequests returns once the requests that are under way have been served, also those whose client has gone.
func (w *world) awaitRequests() {
	w.serving.Lock()
	defer w.serving.Unlock()
	w.beforeWrite = func(*http.Request) {}
}

// newRun opens a run on a loop that is ready.
func (w *world) newRun() *run {
	w.t.Helper()
	opened, err := prepare.Open(prepare.Options{Dir: w.dir})
	fixture.Check(w.t, err)
	prepared, err := opened.Prepare(w.t.Context())
	fixture.Check(w.t, err)
	s := &session.Session{
		Plan: prepared, Settings: opened.Settings, Log: &w.Log, Secrets: &redact.Secrets{},
		Connect: func() (*kube.Client, error) { return w.Client(), nil },
	}

	options := w.options
	options.Inputs = maps.Clone(options.Inputs)
	r, err := newRun(w.t.Context(), s, w.Client(), options)
	fixture.Check(w.t, err)
	r.clock.state = func(context.Context) status.Report { return status.Report{State: loop.Ready} }
	return r
}

func (w *world) try(ctx context.Context) (*Report, error) {
	w.t.Helper()
	r := w.newRun()
	defer r.journal.close()
	return r.exercise(ctx)
}

// exercise runs the steps, which must come to their end.
func (w *world) exercise() *Report {
	w.t.Helper()
	report, err := w.try(fakeapi.Patience(w.t))
	fixture.Check(w.t, err)
	return report
}

func (w *world) cleanUp() {
	w.t.Helper()
	r := w.newRun()
	defer r.journal.close()
	fixture.Check(w.t, r.cleanUp(fakeapi.Patience(w.t)))
}

// resources returns the names of the cloud's files.
func (w *world) resources() (names []string) {
	entries, _ := os.ReadDir(w.cloud) // The test has made the folder.
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

// send makes a request that is not intercepted.
func (w *world) send(method, path string, body, into any) (isTaken bool) {
	data, _ := json.Marshal(body) // These are objects.
	response := httptest.NewRecorder()
	w.ServeHTTP(response, httptest.NewRequest(method, path, bytes.NewReader(data)))
	return response.Code < http.StatusBadRequest && json.Unmarshal(response.Body.Bytes(), into) == nil
}

// askGate calls the gate as the API server would, which lets a write pass if that does not answer.
func (w *world) askGate(operation, user string, old, o *manifest.Object) (isAllowed bool) {
	var configuration admissionv1.ValidatingWebhookConfiguration
	if !w.send(http.MethodGet, "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/"+gateRef().Name, nil, &configuration) {
		return true
	}
	hook := configuration.Webhooks[0]
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: x509.NewCertPool()}, DisableKeepAlives: true}
	transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(hook.ClientConfig.CABundle)

	var answer admissionReview
	review := map[string]any{"request": map[string]any{"operation": operation, "userInfo": map[string]string{"username": user}, "oldObject": old, "object": o}}
	if err := post(w.t.Context(), &http.Client{Transport: transport}, *hook.ClientConfig.URL, review, &answer); err != nil {
		return *hook.FailurePolicy == admissionv1.Ignore
	}
	return answer.Response.Allowed
}

// resultsOf returns each step with its result, such as "create passed".
func resultsOf(report *Report) (results []string) {
	for _, each := range report.Steps {
		results = append(results, each.Name+" "+each.Result)
	}
	return results
}

func findingsOf(report *Report) (text string) {
	for _, each := range report.Findings {
		text += each.Text()
	}
	return text
}
