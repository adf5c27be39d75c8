package check

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fakeapi"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

const invalid = `{"msg": "Reconciler error", "error": "Thing.x.io \"t\" is invalid: status.reason: too short"}`

func TestWhichRefusalsAreFindings(t *testing.T) {
	for name, c := range map[string]struct {
		uri  string
		code int
		// The last refusal was some time ago, and then came another request with some verb.
		ago        time.Duration
		then, want string
	}{
		"an invalid status":       {uri: thing + "/status", code: 422, want: "refused 6 times to patch things.x.io/status default/t: Thing.x.io \"t\" is invalid"},
		"a webhook's dry run":     {uri: thing + "?dryRun=All", code: 403, want: "IsDryRunRequest"},
		"no status subresource":   {uri: thing + "/status", code: 404, want: "+kubebuilder:subresource:status"},
		"a conflict":              {uri: thing, code: 409},
		"a webhook that is down":  {uri: thing, code: 500},
		"one that is over":        {uri: thing, code: 422, ago: time.Minute},
		"one that has been taken": {uri: thing, code: 422, ago: 4 * time.Second, then: "patch"},
		"an object that has gone": {uri: thing, code: 422, ago: 4 * time.Second, then: "delete"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			var isAllowed atomic.Bool
			isAllowed.Store(true)
			s.review(&isAllowed)
			s.controller.Launched = time.Now().Add(-time.Hour)
			fmt.Fprintln(s.log, invalid)
			for i := 5; i >= 0; i-- {
				s.request(c.ago+time.Duration(i)*time.Second, "a", "patch", c.uri, c.code)
			}
			if c.then != "" {
				s.request(2*time.Second, "a", c.then, c.uri, 200)
			}

			said := s.look()
			fixture.Contains(t, said, c.want)
			fixture.Equal(t, said == "", c.want == "")
		})
	}
}

func TestPanicsAndDroppedFieldsCountUntilTheyAreMended(t *testing.T) {
	s := newScene(t)
	s.controller.Launched = time.Now().Add(-time.Minute)
	s.Secrets.Add("hush-hush-hush")
	const stack = `goroutine 1\nLogPanic()\n\t/mod/runtime.go:1 +0x1\npanic({0x1})\n\t/go/src/runtime/panic.go:2 +0x1\nmain.f()\n\t/repo/machine.go:42 +0x1`
	for range 2 {
		fmt.Fprintf(s.log, `{"msg": "Observed a panic", "controllerKind": "Thing", "Thing": "default/t", "panic": "no hush-hush-hush", "stacktrace": "%s"}`+"\n", stack)
		fmt.Fprintln(s.log, `{"msg": "unknown field \"status.ids[3].zone\"", "controllerKind": "Thing"}`)
		fmt.Fprintln(s.log, `{"msg": "unknown field \"spec.template.metadata.creationTimestamp\""}`)
	}
	fmt.Fprintln(s.log, `W0102 03:04:05.000006 1 warnings.go:70] unknown field "status.serverID"`)
	fmt.Fprintln(s.log, `{"msg": "unknown field \"spec.size\"", "controllerKind": "Thing"}`)

	said := s.look()
	fixture.Contains(t, said, "panicked at /repo/machine.go:42 while it reconciled Thing default/t (2 times in all): no [hidden]",
		"writes status.ids[].zone while it reconciles Thing", "writes status.serverID", "writes spec.size")
	fixture.Lacks(t, said, "creationTimestamp")

	t.Log("The CRD gains one of the fields")
	s.manifests.own["infrastructure-a"] = fakeapi.Objects(t, fixture.ContractCRD("Thing", "x.io", "spec.size:string"))
	fixture.Lacks(t, s.look(), "spec.size")

	t.Log("A new process starts afresh")
	s.controller.Launched = time.Now()
	fixture.Equal(t, s.look(), "")
}

func TestWhichReconcilesAreRestless(t *testing.T) {
	defer func(was time.Duration) { hotAfter = was }(hotAfter)
	hotAfter = 100 * time.Millisecond

	for name, c := range map[string]struct {
		result string
		// Between two readings come so many reconciles and writes.
		reconciles, writes int
		want               string
	}{
		"a short requeue": {result: "requeue_after", reconciles: 100, want: "runs its controller thing"},
		"a busy cluster":  {result: "success", reconciles: 100, writes: 10},
		"errors":          {result: "error", reconciles: 100},
		"rest":            {result: "success"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			var count atomic.Int64
			metrics := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				fmt.Fprintf(w, "controller_runtime_reconcile_total{controller=\"thing\",result=%q} %d\n", c.result, 1000+count.Load())
			}))
			defer metrics.Close()
			s.controller = Controller{Launched: time.Now(), MetricsURL: metrics.URL}

			s.look()
			count.Add(int64(c.reconciles))
			for i := range c.writes {
				s.request(0, "b", "patch", fmt.Sprint(thing, i), 200)
			}
			time.Sleep(hotAfter)

			said := s.look()
			fixture.Contains(t, said, c.want)
			fixture.Equal(t, said == "", c.want == "")
		})
	}
}

func TestMetricsThatCannotBeReadAreNamed(t *testing.T) {
	s := newScene(t)
	metrics := httptest.NewServer(http.NotFoundHandler())
	defer metrics.Close()
	s.controller = Controller{Launched: time.Now(), MetricsURL: metrics.URL}
	s.look()

	checked, notChecked := s.Coverage()
	fixture.Lacks(t, fmt.Sprint(checked), "reconcile counts")
	fixture.Contains(t, fmt.Sprint(notChecked), "how often infrastructure-a reconciles", "404")
}

func TestAnotherProvidersDenialIsMendedByABinding(t *testing.T) {
	s := newScene(t)
	s.review(new(atomic.Bool))
	const user = "system:serviceaccount:b-system:manager"
	s.manifests.accounts[user] = "released-b"
	s.request(time.Minute, user, "get", thing, 403)

	said := s.look()
	fixture.Contains(t, said, "ClusterRoleBinding of that to the ServiceAccount b-system/manager")
	fixture.Lacks(t, said, "kubebuilder")
}

func TestWhoseOwnersNeedARightToFinalizers(t *testing.T) {
	const things = "/apis/x.io/v1/namespaces/default/things"
	for name, c := range map[string]struct {
		// shipper has the owner's kind, and otherAuthor writes the dependents too.
		shipper, otherAuthor string
		isFound              bool
	}{
		"its own kind":                      {"infrastructure-a", "c", true},
		"another's kind, on its own things": {"core", "admin", true},
		"another's kind, on shared things":  {"core", "c", false},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			s.api.Create(fixture.CRD("Thing", "x.io", "v1"))
			s.api.Create(`{apiVersion: x.io/v1, kind: Thing, metadata: {name: t, namespace: default,
  ownerReferences: [{apiVersion: x.io/v1, kind: Claim, name: c, uid: c, blockOwnerDeletion: true}]}}`)
			s.api.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
				if r.Method == http.MethodPost {
					w.Header().Set("Content-Type", "application/json")
					fmt.Fprint(w, `{"status": {"allowed": false}}`)
				}
				return r.Method == http.MethodPost
			})
			s.manifests.providerOf["claims.x.io"], s.survey.at = c.shipper, time.Time{}
			s.request(0, "a", "create", things, 201)
			s.request(0, c.otherAuthor, "patch", thing, 200)

			fixture.Equal(t, strings.Contains(s.look(), "resources=claims/finalizers,verbs=update"), c.isFound)

			s.controller.Launched, s.survey.at = time.Now(), time.Time{}
			fixture.Equal(t, s.look(), "")
		})
	}
}
