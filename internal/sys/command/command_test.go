package command

import (
	"context"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

// family is a script with a child that ignores SIGTERM. The child writes its process ID to a file.
func family(dir string) Command {
	const script = `sh -c 'trap "" TERM; echo $$ >pid.new; mv pid.new pid; exec sleep 600' >/dev/null 2>&1 & wait`
	return Command{Args: []string{"sh", "-c", script}, Dir: dir, Script: true}
}

func TestMain(m *testing.M) {
	if dir := os.Getenv("RUN_FAMILY_IN"); dir != "" {
		_ = family(dir).Stream(context.Background(), io.Discard)
		return
	}
	m.Run()
}

// childEndsAfter waits for the family's child, ends its ancestor, and waits for the child to end.
func childEndsAfter(t *testing.T, dir string, end func()) {
	t.Helper()
	var pid []byte
	fixture.Eventually(t, "the child runs", func() bool {
		pid, _ = os.ReadFile(dir + "/pid")
		return pid != nil
	})
	end()
	fixture.Eventually(t, "the child has ended", func() bool {
		state, _ := exec.Command("ps", "-o", "stat=", "-p", strings.TrimSpace(string(pid))).Output()
		return len(state) == 0 || strings.Contains(string(state), "Z")
	})
}

func TestAScriptsChildrenEndWhenItIsStopped(t *testing.T) {
	dir := t.TempDir()
	ctx, stop := context.WithCancel(t.Context())
	go func() { _ = family(dir).Stream(ctx, io.Discard) }()
	childEndsAfter(t, dir, stop)
}

func TestAScriptsChildrenEndWhenThisProcessIsKilled(t *testing.T) {
	dir := t.TempDir()
	verb := exec.Command(os.Args[0])
	verb.Env = append(os.Environ(), "RUN_FAMILY_IN="+dir)
	fixture.Check(t, verb.Start())
	childEndsAfter(t, dir, func() {
		fixture.Check(t, verb.Process.Kill())
		fixture.Fails(t, verb.Wait(), "killed")
	})
}
