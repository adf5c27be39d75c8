package prepare

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/tilt-prepare/tilt-prepare/internal/prepare/cache"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/digest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// output is the plan and all the manifests that it names.
func output(t *testing.T, p *plan.Plan) string {
	t.Helper()
	stored, err := plan.Read(workdir.Dir(p.Dir).Plan())
	fixture.Check(t, err)
	for i := range stored.Providers {
		// Which variables a broken provider put into Secrets can only be known from an earlier run.
		if stored.Providers[i].Error != "" {
			stored.Providers[i].SecretVariables = nil
		}
	}
	data, err := json.MarshalIndent(stored, "", " ")
	fixture.Check(t, err)
	text := string(data)
	for _, manifests := range p.AllManifests() {
		for _, file := range manifests.Files {
			text += fixture.Read(t, file)
		}
	}
	return text
}

func cachedNames(p *plan.Plan) []string {
	return slices.DeleteFunc(p.ProviderNames(), func(name string) bool { return !p.Provider(name).Cached })
}

// stealthWrite keeps the file's modification time, if it exists.
func stealthWrite(t *testing.T, path, text string) {
	t.Helper()
	info, err := os.Stat(path)
	fixture.Write(t, path, text)
	if err == nil {
		fixture.Check(t, os.Chtimes(path, time.Time{}, info.ModTime()))
	}
}

func TestOnlyWhatChangedIsRebuilt(t *testing.T) {
	dir := two(t, "", more("a", `{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {a: "${USED:=x}"}}`))
	p := prepared(t, dir)
	written, err := os.Stat(p.Providers[0].Files[0])
	fixture.Check(t, err)
	fixture.Equal(t, written.Mode().Perm(), 0o600)
	fixture.Equal(t, fixture.Read(t, dir+"/.tiltbuild/.gitignore"), "*\n")

	t.Setenv("UNUSED", "1")
	fixture.Extract(t, dir, "-- a/README.md --\n-- a/config/default/unlisted.yaml --")
	edit(t, dir, "a/tilt-provider.yaml", "name:", "# a comment\nname:")
	fixture.Equal(t, cachedNames(prepared(t, dir)), []string{"a", "b"})

	edit(t, dir, manager, "apiVersion", "# a comment\napiVersion")
	fixture.Equal(t, cachedNames(prepared(t, dir)), []string{"b"})
	now, err := os.Stat(p.Providers[0].Files[0])
	fixture.Check(t, err)
	fixture.Equal(t, os.SameFile(written, now), true)

	for _, step := range []struct {
		reason string
		change func()
	}{
		{"manager.yaml changed", func() {
			path := filepath.Join(dir, manager)
			stealthWrite(t, path, strings.Replace(fixture.Read(t, path), "9440", "9441", 1))
		}},
		{"the variable USED appeared", func() { t.Setenv("USED", "y") }},
		{"its settings changed", func() { edit(t, dir, "tilt-settings.yaml", "enable_core", "extra_args: {a: --v=1}\nenable_core") }},
		{"main.go appeared", func() { fixture.Write(t, dir+"/a/main.go", "") }},
		{"was changed or removed", func() { fixture.Write(t, p.Providers[0].Files[0], "cut sho") }},
		{"damaged", func() { edit(t, dir, ".tiltbuild/cache/a.provider", `"objects":3`, `"objects":4`) }},
		{"tilt-prepare itself changed", func() {
			body := []byte(`{"program": "an older one", "result": {}}`)
			fixture.Write(t, dir+"/.tiltbuild/cache/a.provider", digest.Bytes(body)+"\n"+string(body))
		}},
	} {
		step.change()
		fixture.Equal(t, cachedNames(prepared(t, dir)), []string{"b"})
		fixture.Contains(t, cache.LastReason(workdir.Dir(dir), "a"), step.reason)
	}

	fixture.Write(t, dir+"/a/config/default/kustomization.yml", "")
	fixture.Fails(t, attempt(t, dir).Err(), "multiple kustomization files")
}

func TestALinkThatIsPointedElsewhereCounts(t *testing.T) {
	dir := one(t, "providers: {a: {kustomize_folder: current}}", "-- a/second/kustomization.yaml --\nresources: [../config/default]\nnamePrefix: second-")
	for target, want := range map[string]string{"config/default": "a", "second": "second-a"} {
		_ = os.Remove(dir + "/a/current")
		fixture.Check(t, os.Symlink(target, dir+"/a/current"))
		fixture.Equal(t, prepared(t, dir).Providers[0].Controller.Name, want)
	}
}

func TestLeftoversAreRemoved(t *testing.T) {
	dir := two(t, "")
	prepared(t, dir)
	fixture.Write(t, dir+"/.tiltbuild/yaml/.writing-123", "what a killed run left")
	edit(t, dir, "tilt-settings.yaml", "enable_providers: [a, b]", "enable_providers: [a]")
	prepared(t, dir)
	left, err := filepath.Glob(dir + "/.tiltbuild/[cy]a*/*")
	fixture.Check(t, err)
	fixture.Equal(t, strings.ReplaceAll(strings.Join(left, " "), dir+"/.tiltbuild/", ""), "cache/a.provider cache/a.templates yaml/a.provider.yaml yaml/clusterctl.crd.yaml")
}

func TestPreparingRemovesOnlyItsOwnLeftovers(t *testing.T) {
	dir := one(t, "")
	prepared(t, dir)
	notes := dir + "/.tiltbuild/yaml/notes.yaml"
	fixture.Write(t, notes, "kept by the user")

	// The command that applies an observability tool writes its manifests like this, without the lock.
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	failure := make(chan error, 1)
	go func() {
		var err error
		for i := 0; err == nil && ctx.Err() == nil; i++ {
			err = files.Write(workdir.Dir(dir).YAML("grafana", "observability"), make([]byte, 1<<20+i), files.Private)
		}
		failure <- err
	}()
	for range 50 {
		prepared(t, dir)
	}
	stop()

	fixture.Check(t, <-failure)
	fixture.Equal(t, fixture.Read(t, notes), "kept by the user")
}

// Each run is held in the middle of its rendering, where it asks for a variable. No other may get that far meanwhile.
func TestRunsAtOnce(t *testing.T) {
	dir := one(t, "", more("a", `{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {a: "${HELD:=x}"}}`))
	const runs = 3
	arrived, resume := make(chan struct{}, runs), make(chan struct{})
	lookup := func(name string) (string, bool) {
		if name == "HELD" {
			arrived <- struct{}{}
			<-resume
		}
		return "", false
	}
	var group sync.WaitGroup
	for range runs {
		group.Go(func() {
			if p, err := Run(t.Context(), Options{Dir: dir, NoCache: true, LookupEnv: lookup}); err != nil || p.Err() != nil {
				t.Errorf("a run failed: %v", err)
			}
		})
	}
	<-arrived
	if !files.IsLocked(workdir.Dir(dir).LockFile("prepare")) {
		t.Error("a run renders without the lock")
	}
	select {
	case <-arrived:
		t.Error("two runs render at once")
	case <-time.After(200 * time.Millisecond):
	}
	close(resume)
	group.Wait()
	fixture.Equal(t, cachedNames(prepared(t, dir)), []string{"a"})
}

func TestCachedOutputEqualsUncached(t *testing.T) {
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, seed))
			dir := two(t, "")
			hits := 0
			for range 100 {
				randomEdit(t, dir, random)
				withCache := attempt(t, dir)
				hits += len(cachedNames(withCache))
				got := output(t, withCache)

				// The run without the cache must not fix the cache for the next round.
				fixture.Check(t, os.Rename(dir+"/.tiltbuild", dir+"/kept"))
				want := output(t, attempt(t, dir))
				fixture.Check(t, os.RemoveAll(dir+"/.tiltbuild"))
				fixture.Check(t, os.Rename(dir+"/kept", dir+"/.tiltbuild"))
				fixture.Equal(t, string(diff.Diff("cached", []byte(got), "uncached", []byte(want))), "")
			}
			if hits < 50 {
				t.Fatalf("the cache was used only %d times, so little was tested", hits)
			}
		})
	}
}

func randomEdit(t *testing.T, dir string, random *rand.Rand) {
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	name, digit := pick("a", "b"), pick("1", "2", "3")
	repo := filepath.Join(dir, name)
	addOrRemove := func(file, text string) {
		if os.Remove(filepath.Join(repo, file)) != nil {
			fixture.Write(t, filepath.Join(repo, file), text)
		}
	}
	switch random.IntN(12) {
	case 0, 1:
		stealthWrite(t, repo+"/config/default/more.yaml", `{apiVersion: v1, kind: Secret, metadata: {name: `+name+`}, stringData: {a: "${V`+digit+`:=${V1}}"}}`+"\n"+
			fixture.CRD("Kind"+name, pick("addons", "random")+".cluster.x-k8s.io", "v1")+"        title: t"+pick("1", "2")+"\n")
	case 2:
		t.Setenv("V"+digit, pick("", "x", "y"))
	case 3:
		t.Setenv("V"+digit, "")
		fixture.Check(t, os.Unsetenv("V"+digit))
	case 4:
		fixture.Extract(t, dir, fixture.Settings(pick("", "run: host", "base_image: b"+digit, "default_registry: localhost:500"+digit, "debug: {"+name+": {port: "+digit+"}}",
			"extra_args: {"+name+": --v="+digit+"}", "kustomize_substitutions: {V"+digit+": "+name+"}", "providers: {"+name+": {version: '"+digit+"'}}"), "a", "b"))
	case 5:
		addOrRemove("metadata.yaml", "releaseSeries: [{major: "+digit+"}]")
	case 6:
		addOrRemove(pick("main.go", "cmd/main.go", "cmd/x"+digit+"/main.go", "go.work", "go.mod"), "go 1.2"+digit)
	case 7:
		addOrRemove("templates/cluster-template-"+digit+".yaml", "a: ${T"+pick("1", "2")+"}")
	case 8:
		stealthWrite(t, repo+"/config/default/settings.env", "A="+digit)
		stealthWrite(t, repo+"/config/default/kustomization.yaml", "resources: [manager.yaml, more.yaml]\nconfigMapGenerator: [{name: "+name+", envs: [settings.env]}]")
	case 9:
		addOrRemove("config/default/settings.env", "A="+digit)
	case 10:
		stealthWrite(t, repo+"/tilt-provider.yaml", "name: "+name+"\nconfig: {image: example.com/"+name+", label: L"+digit+", type: "+pick("ipam ", "other")+"}")
	case 11:
		if files, _ := filepath.Glob(dir + "/.tiltbuild/[cy]a*/*"); len(files) > 0 {
			path := pick(files...)
			text := []byte(fixture.Read(t, path))
			text[random.IntN(len(text))] ^= 1
			stealthWrite(t, path, string(text))
		}
	}
}
