package logs

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/redact"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fakeapi"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

const klog = "0102 03:04:05.000006    1234 a.go:7] "

func TestEachFormat(t *testing.T) {
	for _, c := range []struct{ text, level, want string }{
		{"I" + klog + `"Hello" Cluster="a/b" n=3 list=["x y"]`, Info, `Hello  Cluster=a/b  n=3  list="[\"x y\"]"  caller=a.go:7`},
		{"I" + klog + `"Waiting" a="b" err="no \"x\""`, Error, `Waiting: no "x"  a=b  caller=a.go:7`},
		{"E" + klog + "\"Failed\" err=<\n\tone\n\ttwo\n > a=\"b\"", Error, "Failed: one\ntwo  a=b  caller=a.go:7"},
		{"I" + klog + `"Done" err=null`, Info, "Done  caller=a.go:7"},
		{"W" + klog + `plain words, a="b"`, Warning, `plain words, a="b"  caller=a.go:7`},
		{"I" + klog + `"x" is its name`, Info, "x is its name  caller=a.go:7"},
		{"I" + klog + `"cut off`, Info, `"cut off  caller=a.go:7`},
		{`{"ts":1.5,"msg":"Hello","v":0,"Cluster":{"name":"b","namespace":"a"}}`, Info, "Hello  v=0  Cluster=a/b"},
		{`{"ts":1.5,"msg":"Failed","err":"no"}`, Error, "Failed: no"},
		{`{"level":"error","msg":"Failed","stacktrace":"main.f\n\t/a.go:1"}`, Error, "Failed\nmain.f\n\t/a.go:1"},
		{"2026-01-02T03:04:05Z\tINFO\tsetup\tHello\t{\"a\": 1}", Info, "Hello  a=1  logger=setup"},
		{"1.7e+09\tERROR\tFailed\t{\"error\": \"no\"}\nmain.f\n\t/a.go:1", Error, "Failed: no\nmain.f\n\t/a.go:1"},
		{"2026-01-02T03:04:05Z\tLEVEL(-4)\tHello", Info, "Hello"},
		{"panic: oh", Error, "panic: oh"},
		{`{"a":1}`, "", `{"a":1}`},
		{`{"msg": cut`, "", `{"msg": cut`},
		{"", "", ""},
	} {
		entry := parse(c.text)
		fixture.Equal(t, entry.Level+" "+entry.String(), c.level+" "+c.want)
	}
}

func TestWhichEntriesAreAClusters(t *testing.T) {
	subject := Subject{Namespace: "default", Cluster: "default", Names: map[string]bool{"m-1": true}}
	for text, isIts := range map[string]bool{
		`"a" Cluster="default/default" Machine="default/gone"`: true,
		`"a" Cluster="other/default"`:                          false,
		`"a" Cluster="default/b" Machine="default/m-1"`:        false,
		`"a" namespace="default" name="m-1"`:                   true,
		`"a" namespace="other" name="m-1"`:                     false,
		`"a" namespace="default" name="m-12"`:                  false,
		`"a" Machine="other/m-1"`:                              false,
		`"a" err="cannot get \"m-1\": no"`:                     true,
		`Deleting default/m-1.`:                                true,
	} {
		if entry := parse("I" + klog + text); subject.Concerns(&entry) != isIts {
			t.Errorf("%s: want %t", text, isIts)
		}
	}
}

func TestAnObjectThatHasGoneIsKnownFromItsEarlierLines(t *testing.T) {
	for _, object := range []string{` name="m"`, ` controllerKind="Machine" Machine="default/m"`} {
		subject := Subject{Cluster: "c", Names: map[string]bool{}}
		for i, text := range []string{`"a"`, `"b" Cluster="default/c"`, `"Reconciler error"`} {
			entry := parse("I" + klog + text + object)
			fixture.Equal(t, subject.Concerns(&entry), i > 0)
		}
	}
}

func texts(t *testing.T, stream *Stream) (all []string) {
	for entry := range stream.Entries(t.Context()) {
		all = append(all, entry.Provider+": "+entry.String())
	}
	return all
}

func TestStoredLogsAreMaskedAndMergedByTime(t *testing.T) {
	fixture.OwnState(t)
	l, secrets := loop.Of("/a"), &redact.Secrets{}
	const secret = `pass"word&more`
	secrets.Add(secret)
	a, b := Store(l.ControllerLog("a"), secrets, io.Discard), Store(l.ControllerLog("b"), secrets, io.Discard)
	stream := &Stream{}
	defer stream.Close()
	stream.AddStored(l, "a")
	stream.AddStored(l, "b")

	fmt.Fprint(a, "one\n")
	fmt.Fprint(b, "panic: two\n\ngoroutine 1:\nmain.f()\n\t/a.go:1\n")
	fmt.Fprint(a, "three\n  goes on\nhalf "+secret[:5])
	fmt.Fprintf(a, "%s %q\n", secret[5:], secret)
	time.Sleep(together)
	fmt.Fprint(b, "four\n")
	fixture.Equal(t, texts(t, stream), []string{
		"a: one", "b: panic: two\n\ngoroutine 1:\nmain.f()\n\t/a.go:1", "a: three\n  goes on", `a: half [hidden] "[hidden]"`, "b: four",
	})
	fixture.Lacks(t, fixture.Read(t, l.ControllerLog("a")), "word")

	fmt.Fprint(a, "its last words")
	fixture.Check(t, a.Close())
	fixture.Check(t, b.Close())
	fixture.Equal(t, texts(t, stream), []string{"a: its last words"})
}

func TestALogThatCannotBeWrittenWarnsOnce(t *testing.T) {
	var warnings strings.Builder
	log := Store(os.DevNull+"/a.log", &redact.Secrets{}, &warnings)
	_, err := fmt.Fprint(log, "one\ntwo\n")
	fixture.Check(t, err)
	fixture.Equal(t, strings.Count(warnings.String(), "will lack lines"), 1)
}

func TestAPodsLogGoesOnWithNoLineTwice(t *testing.T) {
	api := fakeapi.Start(t)
	api.Create("{apiVersion: v1, kind: Pod, metadata: {name: a-1, namespace: a-system, labels: {app: a}}}")
	objects, err := manifest.Load(fixture.Dir(t, fixture.Provider("a")) + "/a/config/default/manager.yaml")
	fixture.Check(t, err)
	encoded, err := manifest.Encode(objects)
	fixture.Check(t, err)
	file := t.TempDir() + "/a.yaml"
	fixture.Write(t, file, string(encoded))

	var queries []string
	api.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		if r.URL.Path != "/api/v1/namespaces/a-system/pods/a-1/log" {
			return false
		}
		queries = append(queries, r.URL.RawQuery)
		fmt.Fprint(w, strings.Join([]string{"2026-01-02T03:04:05.1Z one\n", "2026-01-02T03:04:05.2Z two\n"}[:min(2, len(queries))], ""))
		return true
	})

	stream := &Stream{}
	defer stream.Close()
	stream.AddPods(t.Context(), api.Client(), &plan.Provider{Manifests: plan.Manifests{Name: "a", Files: []string{file}}})
	var read []string
	fixture.Eventually(t, "the second line is read", func() bool {
		read = append(read, texts(t, stream)...)
		return slices.Contains(read, "a: two")
	})
	fixture.Equal(t, read, []string{"a: one", "a: two"})
	fixture.Contains(t, queries[1], "container=manager", "sinceTime=2026-01-02T03%3A04%3A05Z")
}
