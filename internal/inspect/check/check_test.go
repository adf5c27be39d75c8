package check

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tilt-prepare/tilt-prepare/internal/inspect/logs"
	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/redact"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fakeapi"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

const thing = "/apis/x.io/v1/namespaces/default/things/t"

// scene is a checker of two providers, whose accounts are "a" and "b".
type scene struct {
	*Checker
	t   *testing.T
	api *fakeapi.Server
	// audit is the cluster's log, and log is that of the first provider.
	audit, log io.Writer
	controller Controller
}

func newScene(t *testing.T) *scene {
	fixture.OwnState(t)
	path := t.TempDir() + "/audit.log"
	s := &scene{t: t, api: fakeapi.Start(t), audit: files.AppendLog(path)}
	s.Checker = &Checker{
		Client: s.api.Client(), Audit: files.OpenLog(path), Secrets: &redact.Secrets{},
		Controllers: func() map[string]Controller {
			return map[string]Controller{"infrastructure-a": s.controller}
		},
		OpenLog: func(_ context.Context, provider string) *logs.Stream {
			stream := &logs.Stream{}
			stream.AddStored(loop.Of("/a"), provider)
			return stream
		},
	}
	t.Cleanup(s.Close)
	s.manifests.read(Subject{})
	s.manifests.accounts = logs.Accounts{"a": "infrastructure-a", "b": "bootstrap-b", "c": "core"}
	s.manifests.providers = []plan.Provider{{Manifests: plan.Manifests{Name: "infrastructure-a"}}}
	s.manifests.own = map[string][]*manifest.Object{"infrastructure-a": nil, "bootstrap-b": nil}

	// The objects are read only in the tests of that.
	s.survey.at = time.Now().Add(time.Hour)
	s.log = logs.Store(loop.Of("/a").ControllerLog("infrastructure-a"), s.Secrets, io.Discard)
	return s
}

func (s *scene) request(ago time.Duration, user, verb, uri string, code int) {
	fmt.Fprintln(s.audit, fixture.AuditLine(time.Now().Add(-ago), user, verb, uri, code))
}

func (s *scene) look() string {
	findings, doubt, err := s.Look(s.t.Context(), Subject{})
	fixture.Check(s.t, err)
	for _, found := range findings {
		doubt += found.Error()
	}
	return doubt
}

func TestWhichWritesAreALoop(t *testing.T) {
	defer func(was time.Duration) { sampleFor = was }(sampleFor)
	sampleFor = 500 * time.Millisecond

	counter := func(i int) string { return fmt.Sprintf(`{"count": %d}`, i) }
	for name, c := range map[string]struct {
		// users take turns to write the status that state returns, as often as writes says. provocations go elsewhere.
		users, uri           string
		writes, provocations int
		state                func(int) string
		// isFollowed has the core write another object each time.
		isFollowed bool
		want       string
	}{
		"a new time": {
			users: "a", writes: 2, want: "only times change: status.conditions[Ready].message",
			state: func(i int) string {
				return fmt.Sprintf(`{"conditions": [{"type": "Ready", "message": "as of 2026-01-02T03:04:0%dZ"}]}`, i)
			},
		},
		"a fight": {
			users: "ab", writes: 20, state: func(i int) string { return counter(i % 2) },
			want: "infrastructure-a and bootstrap-b write Thing default/t 2400 times a minute, and each write undoes another: status.count",
		},
		"a counter":             {users: "a", writes: 20, state: counter, want: "the same fields get a new value each time: status.count"},
		"no change":             {users: "a", writes: 6, want: "the writes change nothing"},
		"slow progress":         {users: "a", writes: 6, state: counter},
		"a busy cluster":        {users: "a", writes: 20, state: counter, provocations: 30},
		"the core's follows":    {users: "a", writes: 20, state: counter, isFollowed: true, want: "infrastructure-a writes"},
		"a lease":               {users: "a", writes: 20, state: counter, uri: "/apis/coordination.k8s.io/v1/namespaces/default/leases/t"},
		"a script of the users": {users: "z", writes: 20, state: counter},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			write := func(i int, ago time.Duration) {
				user := string(c.users[i%len(c.users)])
				s.request(ago, user, "patch", cmp.Or(c.uri, thing), 200)
				if c.isFollowed {
					s.request(ago, "c", "patch", "/apis/x.io/v1/namespaces/default/machines/t", 200)
				}
			}
			for i := range 20 {
				write(i, time.Duration(20-i)*time.Second)
			}

			s.api.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
				w.Header().Set("Content-Type", "application/json")
				fmt.Fprintln(w, `{"type": "ADDED", "object": {"apiVersion": "example.com/v1", "kind": "Thing", "status": `+stateOf(c.state, 0)+`}}`)
				for i := 1; i <= c.writes; i++ {
					if write(i, 0); c.state != nil {
						fmt.Fprintln(w, `{"type": "MODIFIED", "object": {"apiVersion": "example.com/v1", "kind": "Thing", "status": `+c.state(i)+`}}`)
					}
				}
				for i := range c.provocations {
					s.request(0, "b", "patch", fmt.Sprint(thing, i), 200)
				}
				w.(http.Flusher).Flush()
				<-r.Context().Done()
				return true
			})

			if found := s.look(); c.want == "" {
				fixture.Equal(t, found, "")
			} else {
				fixture.Contains(t, found, c.want)
				fixture.Lacks(t, found, "2026", "core writes")
			}
		})
	}
}

func stateOf(state func(int) string, i int) string {
	if state == nil {
		return "{}"
	}
	return state(i)
}

func TestAYoungStreakIsADoubtAndAnEndedOneIsNothing(t *testing.T) {
	s := newScene(t)
	for i := range 30 {
		s.request(time.Duration(40-i)*time.Second, "a", "patch", thing, 200)
	}
	fixture.Equal(t, s.look(), "")

	for range 3 {
		s.request(0, "a", "patch", thing, 200)
	}
	fixture.Equal(t, s.look(), "things default/t is being written often, and that may be temporary")
}

func TestALoopThatBeginsAMomentAfterAnotherIsFoundToo(t *testing.T) {
	defer func(a, b, c time.Duration) { hotAfter, sampleFor, lookEvery = a, b, c }(hotAfter, sampleFor, lookEvery)
	hotAfter, sampleFor, lookEvery = 300*time.Millisecond, 500*time.Millisecond, 10*time.Millisecond

	// The first object is busy at once, and the second only by the end of the first one's sample.
	s := newScene(t)
	for range fewestWrites {
		s.request(time.Second, "a", "patch", thing, 200)
		s.request(0, "a", "patch", thing, 200)
		s.request(0, "b", "patch", thing+"2", 200)
	}
	s.api.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		for range fewestWrites {
			s.request(-time.Second, "a", "patch", thing, 200)
			s.request(-time.Second, "b", "patch", thing+"2", 200)
		}
		w.Header().Set("Content-Type", "application/json")
		w.(http.Flusher).Flush()
		<-r.Context().Done()
		return true
	})

	findings, err := s.Decide(t.Context(), Subject{}, io.Discard)
	fixture.Check(t, err)
	fixture.Equal(t, len(findings), 2)
}

// review answers each SubjectAccessReview as a flag says.
func (s *scene) review(isAllowed *atomic.Bool) {
	s.api.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"status": {"allowed": %t}}`, isAllowed.Load())
		return true
	})
}

func TestWhichDenialsAreFindings(t *testing.T) {
	s := newScene(t)
	var isAllowed atomic.Bool
	s.review(&isAllowed)

	s.request(time.Minute, "stranger", "get", thing, 403)
	s.request(time.Minute, "a", "get", thing, 404)
	fixture.Equal(t, s.look(), "")

	t.Log("Refusals of one verb are one finding")
	s.request(time.Minute, "a", "patch", thing+"/status", 403)
	s.request(time.Minute, "a", "patch", thing+"2/status", 403)
	fixture.Equal(t, s.look(), "infrastructure-a may not patch things.x.io/status, and has tried to; "+
		"add `// +kubebuilder:rbac:groups=x.io,resources=things/status,verbs=patch` and generate the manifests")

	t.Log("A newer process may no longer ask")
	s.controller.Launched = time.Now().Add(-time.Second)
	fixture.Equal(t, s.look(), "")

	t.Log("A role may be late")
	s.controller = Controller{}
	s.request(-time.Minute, "b", "list", thing, 403)
	fixture.Equal(t, s.look(), "bootstrap-b may not list things.x.io, unless its role is only late")
	isAllowed.Store(true)
	fixture.Equal(t, s.look(), "")
}

func TestFollowTellsOfAFaultOnceAndOfItsEnd(t *testing.T) {
	defer func(was time.Duration) { lookEvery = was }(lookEvery)
	lookEvery = time.Millisecond
	s := newScene(t)
	var isAllowed atomic.Bool
	s.review(&isAllowed)
	s.request(time.Minute, "a", "get", thing, 403)

	var log fakeapi.Log
	ctx, cancel := context.WithCancel(t.Context())
	looks := 0
	s.Follow(ctx, func() Subject {
		if looks++; looks == 5 {
			isAllowed.Store(true)
		} else if looks == 10 {
			cancel()
		}
		return Subject{}
	}, &log)
	fixture.Equal(t, strings.Count(log.String(), "Warning: infrastructure-a may not get"), 1)
	fixture.Equal(t, strings.Count(log.String(), "No longer so: infrastructure-a may not get"), 1)
}

func TestADenialOutlastsTheAuditLog(t *testing.T) {
	defer func(was time.Duration) { lookEvery = was }(lookEvery)
	lookEvery = time.Millisecond
	watcher, later := newScene(t), newScene(t)
	watcher.DenialsFile = t.TempDir() + "/denials.json"
	later.DenialsFile = watcher.DenialsFile
	var isAllowed atomic.Bool
	watcher.review(&isAllowed)
	later.review(&isAllowed)

	watcher.request(time.Minute, "a", "get", thing, 403)
	ctx, cancel := context.WithCancel(t.Context())
	watcher.Follow(ctx, func() Subject {
		cancel()
		return Subject{}
	}, io.Discard)

	fixture.Contains(t, later.look(), "infrastructure-a may not get things.x.io")
	isAllowed.Store(true)
	fixture.Equal(t, later.look(), "")
}

func TestADenialForWantOfADeletedRoleDoesNotAdviseARule(t *testing.T) {
	s := newScene(t)
	s.review(new(atomic.Bool))
	s.Applied = func(string) []manifest.Instance {
		role := manifest.Ref{APIVersion: "rbac.authorization.k8s.io/v1", Kind: "ClusterRole", Name: "a"}
		return []manifest.Instance{{Ref: role, UID: "gone"}}
	}
	s.request(time.Minute, "a", "get", thing, 403)

	said := s.look()
	fixture.Contains(t, said, "ClusterRole a was deleted")
	fixture.Lacks(t, said, "kubebuilder")
}
