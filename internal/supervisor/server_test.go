package supervisor

import (
	"encoding/json"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

// testPod is a supervisor in this process, whose binaries are shell scripts.
type testPod struct {
	t    *testing.T
	root string
	log  *tail
}

func script(word string) string { return "#!/bin/sh\necho runs " + word + "; exec sleep 600\n" }

func startPod(t *testing.T, flags ...string) testPod {
	// The system allows a socket a shorter path than t.TempDir's.
	root, err := os.MkdirTemp("/tmp", "pod")
	fixture.Check(t, err)
	p := testPod{t, root, &tail{}}
	p.put("/"+BinaryFile, script("image"))
	fixture.Check(t, os.Mkdir(root+LiveDir, 0o755))
	ended := make(chan error, 1)
	go func() { ended <- container{root: root, stdout: p.log}.serve(flags) }()
	t.Cleanup(func() {
		fixture.Check(t, syscall.Kill(os.Getpid(), syscall.SIGTERM))
		fixture.Check(t, <-ended)
		fixture.Check(t, os.RemoveAll(root))
	})
	p.status()
	return p
}

func (p testPod) put(path, text string) {
	fixture.Check(p.t, os.WriteFile(p.root+path, []byte(text), 0o755))
}

func (p testPod) exec(command []string, stdin string) (string, error) {
	var stdout strings.Builder
	err := container{p.root, strings.NewReader(stdin), &stdout}.run(command[1:])
	return stdout.String(), err
}

func (p testPod) status() (status Status) {
	output, err := p.exec(StatusCommand, "")
	fixture.Check(p.t, err)
	fixture.Check(p.t, json.Unmarshal([]byte(output), &status))
	return status
}

func (p testPod) reload(binary string) (string, error) {
	p.put(IncomingPath, binary)
	return p.exec(ReloadCommand, "")
}

func (p testPod) awaitLog(text string) {
	fixture.Eventually(p.t, "the log has "+text, func() bool { return strings.Contains(p.log.String(), text) })
}

func TestANewPodRunsOnlyTheBinaryThatItIsGiven(t *testing.T) {
	p := startPod(t, "--wait-for-tilt")
	_, err := p.exec(ReadyCommand, "")
	fixture.Fails(t, err, "has not been started")

	id, err := BinaryID(strings.NewReader(script("loaded")))
	fixture.Check(t, err)
	_, err = p.exec(LoadCommand(id), script("loaded")[:20])
	fixture.Fails(t, err, "did not arrive whole")
	_, err = p.exec(LoadCommand(id), script("loaded"))
	fixture.Check(t, err)
	fixture.Eventually(t, "it is ready", func() bool { return p.status() == Status{Binary: id} })
	p.awaitLog("runs loaded")

	t.Log("The same binary restarts nothing, however it comes")
	output, err := p.reload(script("loaded"))
	fixture.Check(t, err)
	fixture.Contains(t, output, "running already")
	output, err = p.exec(StartCommand, "")
	fixture.Check(t, err)
	fixture.Contains(t, output, "running already")
	fixture.Equal(t, strings.Count(p.log.String(), "runs "), 1)
}

func TestACrashFailsTheReloadAndTheNextOneRecovers(t *testing.T) {
	p := startPod(t, "--ready-url=tcp://127.0.0.1:1")
	p.awaitLog("runs image")
	fixture.Contains(t, p.status().Problem, "has not answered yet at tcp://127.0.0.1:1")

	_, err := p.reload("#!/bin/sh\necho oops; exit 3\n")
	fixture.Fails(t, err, "oops", "exit status 3")
	fixture.Eventually(t, "it is a crash loop", func() bool { return p.status().CrashLoop })

	t.Log("The same binary again is no cure, and the crashes still count")
	_, err = p.reload("#!/bin/sh\necho oops; exit 3\n")
	fixture.Fails(t, err, "oops", "keeps crashing")
	fixture.Equal(t, p.status().CrashLoop, true)

	id, err := BinaryID(strings.NewReader(script("cured")))
	fixture.Check(t, err)
	_, err = p.exec(LoadCommand(id), script("cured"))
	fixture.Check(t, err)
	fixture.Equal(t, p.status().CrashLoop, false)
	p.awaitLog("runs cured")
}
