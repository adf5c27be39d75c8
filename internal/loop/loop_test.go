package loop

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/digest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

// newFolder returns the loop of a new working directory with a name.
func newFolder(t *testing.T, name string) Loop {
	dir := filepath.Join(fixture.Dir(t), name)
	fixture.Check(t, os.Mkdir(dir, 0o755))
	return Of(workdir.Dir(dir))
}

// withCluster returns a folder that has had an `up` on an embedded cluster.
func withCluster(t *testing.T) Loop {
	fixture.OwnState(t)
	l := newFolder(t, "repo")
	fixture.Check(t, l.ClaimCluster())
	fixture.Check(t, l.Remember(LastUp{KeepsEmbedded: true}))
	fixture.Write(t, l.ClusterDir()+"/objects", "costly")
	return l
}

// findIn finds a folder's loop as `up` does.
func findIn(t *testing.T, dir string) (l Loop, log string) {
	t.Chdir(dir)
	var said strings.Builder
	l, err := Current()
	fixture.Check(t, err)
	fixture.Check(t, l.FollowMove(t.Context(), &said))
	return l, said.String()
}

// sleeper returns a process that runs until the test ends, or until end is called.
func sleeper(t *testing.T) (p Process, end func()) {
	cmd := exec.Command("sleep", "600")
	fixture.Check(t, cmd.Start())
	end = func() { _, _ = cmd.Process.Kill(), cmd.Wait() }
	t.Cleanup(end)
	return ProcessOf(cmd.Process.Pid), end
}

func TestAMovedFolderTakesItsClusterAlong(t *testing.T) {
	old := withCluster(t)
	moved := string(old.Dir) + "-renamed"
	fixture.Check(t, os.Rename(string(old.Dir), moved))
	// An editor that still has a file open makes the old folder again.
	fixture.Write(t, string(old.Dir)+"/main.go", "")

	l, log := findIn(t, moved)
	fixture.Contains(t, log, "this folder was "+string(old.Dir), "has moved with it")
	fixture.Equal(t, fixture.Read(t, l.ClusterDir()+"/objects"), "costly")
	fixture.Equal(t, l.LastUp().KeepsEmbedded, true)

	_, log = findIn(t, moved)
	fixture.Equal(t, log, "")
}

func TestAMoveOverwritesNoCluster(t *testing.T) {
	old := withCluster(t)
	moved := Of(old.Dir + "-renamed")
	fixture.Write(t, moved.ClusterDir()+"/objects", "as costly")
	fixture.Check(t, os.Rename(string(old.Dir), string(moved.Dir)))

	_, log := findIn(t, string(moved.Dir))
	fixture.Contains(t, log, "stays in "+old.ClusterDir())
	fixture.Equal(t, fixture.Read(t, old.ClusterDir()+"/objects"), "costly")
	fixture.Equal(t, fixture.Read(t, moved.ClusterDir()+"/objects"), "as costly")
}

func TestACopyOfAFolderTakesNothing(t *testing.T) {
	first := withCluster(t)
	fixture.Check(t, os.CopyFS(string(first.Dir)+"-copy", os.DirFS(string(first.Dir))))

	l, log := findIn(t, string(first.Dir)+"-copy")
	fixture.Equal(t, log, "")
	fixture.Equal(t, l.LastUp(), LastUp{})
	fixture.Equal(t, fixture.Read(t, first.ClusterDir()+"/objects"), "costly")
}

func TestAFolderHasOneLoopUnderAnySpelling(t *testing.T) {
	known := withCluster(t)
	fixture.Check(t, known.Begin(t.Context(), Choices{}, "mine"))

	// On a Mac this would be the path in another letter case, which is a real path too.
	parent, name := filepath.Split(string(known.Dir))
	fixture.Equal(t, Of(workdir.Dir(parent+"./"+name)).underKnownSpelling(), known)
	other := newFolder(t, "repo")
	fixture.Equal(t, other.underKnownSpelling(), other)
}

func TestNoKubeconfigsPathHasAColon(t *testing.T) {
	fixture.OwnState(t)
	l := newFolder(t, "fix:webhooks")
	earlier := state("clusters", "fix:webhooks-"+digest.Of(l.Dir)[:8])
	fixture.Write(t, earlier+"/objects", "costly")
	fixture.Write(t, l.Dir.Join("kubeconfig"), "its content")

	findIn(t, string(l.Dir))
	fixture.Equal(t, fixture.Read(t, l.ClusterDir()+"/objects"), "costly")
	path, err := l.WithoutColon(l.Dir.Join("kubeconfig"))
	fixture.Check(t, err)
	fixture.Equal(t, fixture.Read(t, path), "its content")
	fixture.Lacks(t, path+l.ClusterDir(), ":")
}

func TestTheChoicesOfAnEarlierReleaseAreRead(t *testing.T) {
	fixture.OwnState(t)
	l := newFolder(t, "repo")
	fixture.Write(t, l.Dir.Join("up", "choices.json"), `{"cluster": "embedded", "debug_ports": {"a": 30000}, "guess": {"enable": ["a"]}}`)
	fixture.Equal(t, l.LastUp(), LastUp{
		Choices:       Choices{Cluster: "embedded", DebugPorts: map[string]int{"a": 30000}, Guess: &Guess{Enable: []string{"a"}}},
		KeepsEmbedded: true,
	})
}

func TestAFolderHasOneLoopAtATime(t *testing.T) {
	fixture.OwnState(t)
	l, ctx := newFolder(t, "repo"), t.Context()
	first, endFirst := sleeper(t)
	second, _ := sleeper(t)

	t.Log("A plain Tilt keeps out another, and an up")
	fixture.Check(t, l.Join(ctx, Tilt{Process: first}, "mine", ""))
	fixture.Check(t, l.Join(ctx, Tilt{Process: first}, "mine", ""))
	fixture.Fails(t, l.Join(ctx, Tilt{Process: second}, "other", ""), "Tilt (process", "tilt-prepare stop")
	fixture.Fails(t, l.Begin(ctx, Choices{}, "other"), "already running")
	fixture.Equal(t, l.Record().Context, "mine")
	endFirst()
	_, isRunning := l.Running()
	fixture.Equal(t, isRunning, false)

	t.Log("An up keeps out another, and any Tilt but its own, also once .tiltbuild has gone")
	release, err := l.Hold(ctx)
	fixture.Check(t, err)
	defer release()
	fixture.Check(t, l.Begin(ctx, Choices{SettingsFile: "given.yaml"}, "mine"))
	fixture.Check(t, os.RemoveAll(l.Dir.Join()))
	_, err = l.Hold(ctx)
	fixture.Fails(t, err, "`tilt-prepare up` (process")
	fixture.Fails(t, l.Join(ctx, Tilt{Process: ProcessOf(os.Getppid())}, "other", ""), "already running")
	fixture.Check(t, l.Join(ctx, Tilt{Process: second}, "mine", ""))
	fixture.Equal(t, l.Record().Choices.SettingsFile, "given.yaml")
}

func TestAPortIsReservedForAsLongAsItsLoopRuns(t *testing.T) {
	fixture.OwnState(t)
	here, there := newFolder(t, "a"), newFolder(t, "b")
	reserve := func(l Loop, use string) int {
		port, err := l.Reserve(t.Context(), PortRequest{For: use, First: 31700, Count: 50})
		fixture.Check(t, err)
		return port
	}
	tilt, end := sleeper(t)
	fixture.Check(t, here.Join(t.Context(), Tilt{Process: tilt}, "mine", ""))

	first := reserve(here, "debug")
	taken := map[int]bool{first: true, reserve(here, "tilt"): true, reserve(there, "debug"): true}
	fixture.Equal(t, len(taken), 3)
	end()
	fixture.Equal(t, reserve(there, "debug"), first)
}

func TestTiltsPortIsThatOfItsFlagOrElseItsVariable(t *testing.T) {
	t.Setenv("TILT_PORT", "")
	t.Setenv("TILT_HOST", "")
	fixture.Equal(t, NewTilt([]string{"up", "--stream"}).Port, -1)
	t.Setenv("TILT_PORT", "10350")
	fixture.Equal(t, NewTilt(nil).APIContext(), "tilt-default")

	for _, flags := range []string{"--stream --port 10400", "--file=x --port=10400 resource"} {
		tilt := NewTilt(strings.Fields("tilt up " + flags))
		fixture.Equal(t, tilt.URL()+" "+tilt.APIContext(), "http://localhost:10400/ tilt-10400")
	}
}

func TestALoopIsNotStoppedUnderThoseWhoUseIt(t *testing.T) {
	fixture.OwnState(t)
	l := newFolder(t, "repo")
	var releases []func()
	for range 2 {
		release, err := l.Use(t.Context())
		fixture.Check(t, err)
		releases = append(releases, release)
	}

	releases[0]()
	soon, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err := l.AwaitUnused(soon)
	fixture.Fails(t, err, "another `tilt-prepare exec`")

	releases[1]()
	release, err := l.AwaitUnused(t.Context())
	fixture.Check(t, err)
	release()
}

func TestASubfolderFindsTheLoopAbove(t *testing.T) {
	fixture.OwnState(t)
	l := newFolder(t, "repo")
	fixture.Extract(t, string(l.Dir), "-- config/default/a.yaml --\n-- own/tilt-settings.json --\n-- own/api/a.go --\n-- clone/.git --\n")
	findsIt := func(folder string) bool {
		above, isFound := Of(workdir.Dir(filepath.Join(string(l.Dir), folder))).RunningAbove()
		return isFound && above == l
	}
	fixture.Equal(t, findsIt("config"), false)

	fixture.Check(t, l.Join(t.Context(), Tilt{Process: ProcessOf(os.Getpid())}, "mine", ""))
	for folder, want := range map[string]bool{
		"config": true, "config/default": true, "own": false, "own/api": false, "clone": false, "..": false,
	} {
		if findsIt(folder) != want {
			t.Errorf("from %s, finding the loop should be %t", folder, want)
		}
	}
}
