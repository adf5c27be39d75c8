//go:build linux

package embedded

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/mod/semver"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

// testMirror is a mirror that needs a password, and a user with an empty cache whose go command always fails.
type testMirror struct {
	*httptest.Server
	dir      string
	requests atomic.Int32
	// archive answers for envtest's archive, if it is set.
	archive http.HandlerFunc

	cluster *Cluster
	log     strings.Builder
}

func newMirror(t *testing.T) *testMirror {
	m := &testMirror{}
	m.serve(t, programNames...)
	m.Server = httptest.NewServer(http.StripPrefix("/mirror/", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		m.requests.Add(1)
		switch _, password, _ := r.BasicAuth(); {
		case password != "hunter2":
			w.WriteHeader(http.StatusUnauthorized)
		case r.URL.Path == fixture.MirrorArchive && m.archive != nil:
			m.archive(w, r)
		default:
			http.ServeFile(w, r, filepath.Join(m.dir, r.URL.Path))
		}
	})))
	m.cluster = &Cluster{Dir: filepath.Join(t.TempDir(), "cluster"), Log: &m.log}
	t.Cleanup(func() {
		m.Close()
		fixture.Lacks(t, m.log.String(), "hunter2")
	})

	t.Setenv(mirrorVariable, strings.Replace(m.URL, "//", "//me:hunter2@", 1)+"/mirror/")
	t.Setenv("TILT_PREPARE_CACHE", t.TempDir())
	t.Setenv(assetsVariable, "")
	t.Setenv(controllersVariable, "")
	t.Setenv("PATH", "")
	fixture.Program(t, "go", "echo no compiler here >&2; exit 1")
	return m
}

// serve has the mirror serve scripts in place of some programs, and the user's variables admit them.
func (m *testMirror) serve(t *testing.T, names ...string) {
	var sums []string
	m.dir, sums = fixture.KubernetesMirror(t, scripts(t, "v1.36.2", names...))
	for _, each := range sums {
		name, value, _ := strings.Cut(each, "=")
		t.Setenv(name, value)
	}
}

// scripts returns the paths by name of programs in one folder, which tell their version.
func scripts(t *testing.T, kubernetes string, names ...string) map[string]string {
	dir, paths := t.TempDir(), map[string]string{}
	for _, name := range names {
		paths[name] = filepath.Join(dir, name)
		version := "Kubernetes " + kubernetes
		if name == etcd {
			version = "etcd Version: 3.6.8"
		}
		fixture.Check(t, files.Write(paths[name], fmt.Appendf(nil, "#!/bin/sh\necho %s # %s\n", version, name), files.Executable))
	}
	return paths
}

// installAssets makes an envtest folder the user's.
func installAssets(t *testing.T, kubernetes string) map[string]string {
	paths := scripts(t, kubernetes, etcd, apiServer)
	t.Setenv(assetsVariable, filepath.Dir(paths[etcd]))
	return paths
}

// cache puts a Go program in a build's place.
func cache(t *testing.T, b sourceBuild) {
	program, err := os.Executable()
	fixture.Check(t, err)
	fixture.Check(t, files.Link(program, b.tool().Path()))
}

// find finds the programs as a start does, and stores the state.
func (m *testMirror) find(ctx context.Context) (map[string]string, state, error) {
	current, err := m.cluster.loadState()
	if err != nil {
		return nil, current, err
	}
	programs, err := m.cluster.findPrograms(ctx, &current)
	if err != nil {
		return nil, current, err
	}
	return programs, current, files.WriteJSON(m.cluster.path(stateFile), current, files.Private)
}

func hasNothingOf(t *testing.T, r release) {
	t.Helper()
	_, err := os.Stat(filepath.Dir(r.dir()))
	fixture.Fails(t, err, "no such file")
}

func TestTheProgramsAreDownloadedOnce(t *testing.T) {
	m := newMirror(t)
	downloads, builds := m.cluster.Pending()
	fixture.Equal(t, downloads, []string{
		"etcd and kube-apiserver from " + m.URL + "/mirror/" + fixture.MirrorArchive,
		"kube-controller-manager from " + m.URL + "/mirror/" + fixture.MirrorManager,
	})
	fixture.Equal(t, len(builds)+int(m.requests.Load()), 0)

	t.Log("Two folders start at once, after a download that was killed")
	fixture.Write(t, envtestRelease().dir()+".part/etcd", "half")
	var other sync.WaitGroup
	var otherErr error
	other.Go(func() {
		_, otherErr = (&Cluster{Dir: t.TempDir(), Log: io.Discard}).findPrograms(t.Context(), &state{})
	})
	programs, current, err := m.find(t.Context())
	other.Wait()
	fixture.Check(t, err)
	fixture.Check(t, otherErr)
	fixture.Equal(t, m.requests.Load(), 2)
	fixture.Equal(t, current.Tools, []string{envtestRelease().folder(), managerRelease().folder()})
	for _, name := range programNames {
		fixture.Contains(t, fixture.Read(t, programs[name]), name)
		fixture.Contains(t, askVersion(t.Context(), programs[name]), "v")
	}

	t.Log("What is there is used even with `off`, and marked as used")
	t.Setenv(mirrorVariable, "off")
	folder, longAgo := workdir.UserCache("tools", current.Tools[0]), time.Unix(1, 0)
	fixture.Check(t, os.Chtimes(folder, longAgo, longAgo))
	again, _, err := m.find(t.Context())
	fixture.Check(t, err)
	fixture.Equal(t, again, programs)
	info, err := os.Stat(folder)
	fixture.Check(t, err)
	fixture.Equal(t, info.ModTime().After(longAgo), true)
}

func TestABadDownloadIsNeverInstalledAndAllIsBuilt(t *testing.T) {
	write := func(path, text string) func(*testing.T, *testMirror) {
		return func(t *testing.T, m *testMirror) { fixture.Write(t, filepath.Join(m.dir, path), text) }
	}
	remove := func(path string) func(*testing.T, *testMirror) {
		return func(t *testing.T, m *testMirror) { fixture.Check(t, os.Remove(filepath.Join(m.dir, path))) }
	}
	setVariable := func(name, value string) func(*testing.T, *testMirror) {
		return func(t *testing.T, _ *testMirror) { t.Setenv(name, value) }
	}
	set := func(value string) func(*testing.T, *testMirror) { return setVariable(mirrorVariable, value) }
	archive, manager := envtestRelease(), managerRelease()
	for name, c := range map[string]struct {
		spoil func(*testing.T, *testMirror)
		of    release
		why   string
	}{
		"off":                {set("off"), archive, mirrorVariable + " is off"},
		"no URL":             {set("me:hunter2@127.0.0.1"), archive, "must be off, or an http"},
		"unescaped password": {set("http://127.0.0.1:1/hunter2@127.0.0.1"), archive, "percent-encoded"},
		"absent":             {func(_ *testing.T, m *testMirror) { m.Close() }, archive, "connection refused"},
		"no archive":         {remove(fixture.MirrorArchive), archive, "404"},
		"wrong archive":      {write(fixture.MirrorArchive, "other"), archive, "what arrived has the SHA-512"},
		"not the pinned one": {setVariable(envtestSumVariable, ""), archive, "and not " + archive.pinnedSum},
		"half a sum":         {setVariable(envtestSumVariable, "abcd"), archive, envtestSumVariable + " holds no SHA-512"},
		"wrong manager":      {write(fixture.MirrorManager, "other"), manager, "what arrived has the SHA-256"},
		"a program is missing": {func(t *testing.T, m *testMirror) {
			m.serve(t, etcd, controllerManager)
		}, archive, "it holds no kube-apiserver"},
		"cut": {func(_ *testing.T, m *testMirror) {
			m.archive = func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Length", "1000") }
		}, archive, "unexpected EOF"},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMirror(t)
			c.spoil(t, m)
			_, _, err := m.find(t.Context())
			fixture.Fails(t, err, "could not be built", "no compiler here")
			_, after, _ := strings.Cut(m.log.String(), "Kubernetes is built and not downloaded: ")
			fixture.Contains(t, after, c.why, mirrorVariable, "Building Kubernetes v1.36.3 and etcd")
			hasNothingOf(t, c.of)
		})
	}
}

func TestAMirrorsOwnChecksumAdmitsNothing(t *testing.T) {
	for _, r := range []release{envtestRelease(), managerRelease()} {
		newMirror(t)
		mirrors := r.knownSum()
		t.Setenv(r.sumVariable, "")
		r.pinnedSum = strings.Repeat("0", len(mirrors))
		_, err := r.install(t.Context(), io.Discard)
		fixture.Fails(t, err, mirrors+", and not "+r.pinnedSum, r.sumVariable)
		hasNothingOf(t, r)

		r.pinnedSum = mirrors
		_, err = r.install(t.Context(), io.Discard)
		fixture.Check(t, err)
	}
}

func TestWithNoPinOnlyTheOfficialSiteTellsTheChecksum(t *testing.T) {
	newMirror(t)
	manager, published := managerRelease(), t.TempDir()
	mirrors := manager.knownSum()
	site := httptest.NewServer(http.FileServer(http.Dir(published)))
	defer site.Close()
	manager.site, manager.pinnedSum = site.URL, ""
	t.Setenv(managerSumVariable, "")

	_, err := manager.install(t.Context(), io.Discard)
	fixture.Fails(t, err, "404", managerSumVariable)
	sumFile := filepath.Join(published, fixture.MirrorManager+".sha256")
	for text, refusal := range map[string]string{"<html>": "holds no SHA-256", strings.Repeat("0", 64): "and not 0000"} {
		fixture.Write(t, sumFile, text)
		_, err = manager.install(t.Context(), io.Discard)
		fixture.Fails(t, err, refusal)
	}
	hasNothingOf(t, manager)

	fixture.Write(t, sumFile, mirrors)
	_, err = manager.install(t.Context(), io.Discard)
	fixture.Check(t, err)
}

func TestWhatOneProjectAdmitsRunsInNoOther(t *testing.T) {
	m := newMirror(t)
	_, _, err := m.find(t.Context())
	fixture.Check(t, err)

	// An earlier release kept whatever a mirror had served under the bare names.
	for _, r := range []release{envtestRelease(), managerRelease()} {
		fixture.Check(t, os.CopyFS(workdir.UserCache("tools", r.name, platform), os.DirFS(r.dir())))
	}

	t.Setenv(mirrorVariable, "off")
	for _, r := range []release{envtestRelease(), managerRelease()} {
		own := r.knownSum()
		for _, other := range []string{"", strings.Repeat("0", len(own))} {
			t.Setenv(r.sumVariable, other)
			_, _, err := m.find(t.Context())
			fixture.Fails(t, err, "could not be built")
		}
		t.Setenv(r.sumVariable, own)
	}
	_, _, err = m.find(t.Context())
	fixture.Check(t, err)
}

func TestAnInterruptedDownloadLeavesNothingAndBuildsNothing(t *testing.T) {
	m := newMirror(t)
	ctx, interrupt := context.WithCancel(t.Context())
	m.archive = func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, strings.Repeat("x", files.MiB))
		interrupt()
		<-r.Context().Done()
	}
	_, _, err := m.find(ctx)
	fixture.Fails(t, err, "canceled")
	fixture.Lacks(t, m.log.String(), "Building", "Trying again")
	hasNothingOf(t, envtestRelease())
}

func TestOnlyWhatIsMissingIsPending(t *testing.T) {
	m := newMirror(t)
	is := func(wantDownloads int, wantBuilds ...string) {
		t.Helper()
		downloads, builds := m.cluster.Pending()
		fixture.Equal(t, len(downloads), wantDownloads)
		fixture.Equal(t, builds, wantBuilds)
	}

	// Pending sends no request, so it may be asked with no mirror.
	t.Setenv(mirrorVariable, "")
	fixture.Contains(t, m.cluster.Programs(),
		"https://github.com/kubernetes-sigs/controller-tools/releases/download/"+fixture.MirrorArchive,
		"https://dl.k8s.io/release/"+fixture.MirrorManager)
	t.Setenv(controllersVariable, "1")
	is(1, controllersBuild().title)
	installAssets(t, "v1.36.0")
	is(0, controllersBuild().title)

	t.Setenv(mirrorVariable, "off")
	is(0, controllersBuild().title)
	t.Setenv(controllersVariable, "")
	is(0, fullBuild().title)
	cache(t, fullBuild())
	is(0)
}

func TestAnEnvtestFolderCountsForItsPrograms(t *testing.T) {
	m := newMirror(t)
	assets := installAssets(t, "v1.35.0")
	programs, current, err := m.find(t.Context())
	fixture.Check(t, err)
	assets[controllerManager] = filepath.Join(managerRelease().dir(), controllerManager)
	fixture.Equal(t, programs, assets)
	fixture.Equal(t, current, state{Format: 1, Tools: []string{managerRelease().folder()}, Data: minors{"v3.6", "v1.35"}})
	hasNothingOf(t, envtestRelease())
}

func TestAClusterOfAReleaseKeepsToOurPrograms(t *testing.T) {
	m := newMirror(t)
	installAssets(t, "v1.30.0")
	fixture.Write(t, m.cluster.path(stateFile), fixture.Read(t, "testdata/format-1.json"))
	cache(t, fullBuild())
	_, current, err := m.find(t.Context())
	fixture.Check(t, err)
	fixture.Equal(t, current.Tools, []string{"kubernetes-v1.36.3"})
	fixture.Equal(t, m.requests.Load(), 0)

	t.Log("Without its build, it takes the downloads, which have the same minor versions")
	t.Setenv("TILT_PREPARE_CACHE", t.TempDir())
	programs, _, err := m.find(t.Context())
	fixture.Check(t, err)
	fixture.Equal(t, programs[apiServer], filepath.Join(envtestRelease().dir(), apiServer))
	fixture.Equal(t, semver.MajorMinor(releaseVersion), ownMinors.Kubernetes)
	fixture.Equal(t, semver.MajorMinor(kubernetesVersion), ownMinors.Kubernetes)
}

func TestAClusterNeverMovesToOlderPrograms(t *testing.T) {
	m := newMirror(t)
	refuses := func(parts ...string) {
		t.Helper()
		fixture.Fails(t, m.cluster.Up(t.Context()), append(parts, assetsVariable, "cluster down --force")...)
	}

	t.Log("A release stored no versions of installed programs, but their logs have them")
	fixture.Write(t, m.cluster.path(stateFile), `{"format": 1, "port": 16852}`)
	fixture.Write(t, m.cluster.process(apiServer).logFile(), "I1229 04:00:00.000000 1 server.go:150] Version: v1.36.1\n")
	installAssets(t, "v1.35.9")
	refuses("written by kube-apiserver v1.36", "is v1.35")

	for _, version := range []string{"v1.36.0", "v1.37.2", "v1.37.0"} {
		installAssets(t, version)
		_, _, err := m.find(t.Context())
		fixture.Check(t, err)
	}
	fixture.Write(t, installAssets(t, "v1.37.0")[etcd], "#!/bin/sh\necho etcd Version: 3.5.21")
	refuses("written by etcd v3.6", "is v3.5")
	installAssets(t, "")
	refuses("is unknown")
	t.Setenv(assetsVariable, "")
	refuses("written by kube-apiserver v1.37", "tilt-prepare brings is v1.36")
	hasNothingOf(t, envtestRelease())
}
