// Package harness drives the real binary, Tilt, kubectl and Delve for the end-to-end tests and the benchmark.
package harness

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/command"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

// Checkout returns the root of this repo.
func Checkout() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..", "..")
}

// Binary returns the path of the binary that `make build` makes.
func Binary() string { return filepath.Join(Checkout(), "bin", "tilt-prepare") }

// Project is a user's working directory and shell.
type Project struct {
	T   testing.TB
	Dir string
	Env []string
}

// New returns a project with the files of the archives, and a Tiltfile that loads this checkout's by path.
// Its commands see no cluster and none of the user's own state, and download no Kubernetes.
func New(t testing.TB, archives ...string) *Project {
	t.Helper()
	Need(t, "tilt", "kubectl")
	state := t.TempDir()
	goCache, err := command.New("go", "env", "GOCACHE").Output(t.Context())
	fixture.Check(t, err)
	tiltfile := fmt.Sprintf("-- Tiltfile --\nload(%q, \"tilt_prepare\")\ntilt_prepare()\n", filepath.Join(Checkout(), "Tiltfile"))
	return &Project{T: t, Dir: fixture.Dir(t, append([]string{tiltfile}, archives...)...), Env: []string{
		"KUBECONFIG=" + filepath.Join(state, "none"), "TILT_DEV_DIR=" + state, "XDG_DATA_HOME=" + state, "XDG_STATE_HOME=" + state,
		"TILT_DISABLE_ANALYTICS=1", "TILT_CLOUD_ADDRESS=127.0.0.1:1", "TILT_PREPARE_CACHE=" + filepath.Join(state, "cache"),
		"TILT_PREPARE_KUBERNETES_URL=off", "KUBECACHEDIR=" + filepath.Join(state, "kubectl"),
		// Tilt caches its certificate under its port, which is the same in each test's network.
		"XDG_CACHE_HOME=" + state, "GOCACHE=" + goCache,
		"PATH=" + filepath.Dir(Binary()) + string(os.PathListSeparator) + os.Getenv("PATH"),
	}}
}

// WithExamples copies the examples into the project, so that a test can edit them.
func (p *Project) WithExamples() *Project {
	p.T.Helper()
	fixture.Check(p.T, os.CopyFS(p.Path("examples"), os.DirFS(filepath.Join(Checkout(), "examples"))))
	return p
}

// For returns the project for use in a subtest.
func (p *Project) For(t testing.TB) *Project {
	return &Project{T: t, Dir: p.Dir, Env: p.Env[:len(p.Env):len(p.Env)]}
}

// Getenv returns a variable that the project sets for its commands, or "".
func (p *Project) Getenv(name string) string {
	for _, entry := range slices.Backward(p.Env) {
		if value, found := strings.CutPrefix(entry, name+"="); found {
			return value
		}
	}
	return ""
}

// Path returns a path in the project.
func (p *Project) Path(name string) string { return filepath.Join(p.Dir, name) }

// Write writes a file of the project.
func (p *Project) Write(name, text string) {
	p.T.Helper()
	fixture.Write(p.T, p.Path(name), text)
}

// Replace edits a file of the project.
func (p *Project) Replace(name, old, replacement string) {
	p.T.Helper()
	fixture.Replace(p.T, p.Path(name), old, replacement)
}

// Command returns a command that runs in the project.
func (p *Project) Command(args ...string) command.Command {
	if args[0] == "tilt-prepare" {
		args = append([]string{Binary()}, args[1:]...)
	}
	return command.Command{Args: args, Dir: p.Dir, Env: p.Env}
}

// Try runs a command. All that it prints is in the text and, if it fails, in the error too.
func (p *Project) Try(args ...string) (string, error) {
	var output Log
	if err := p.Command(args...).Stream(context.Background(), &output); err != nil {
		return output.String(), fmt.Errorf("%w\n%s", err, output.String())
	}
	return strings.TrimSpace(output.String()), nil
}

// Run runs a command that must succeed, and returns all that it prints.
func (p *Project) Run(args ...string) string {
	p.T.Helper()
	output, err := p.Try(args...)
	fixture.Check(p.T, err)
	return output
}

// Fails runs a command that must fail, saying all the parts. It returns all that it prints.
func (p *Project) Fails(commandLine string, parts ...string) string {
	p.T.Helper()
	output, err := p.Try(strings.Fields(commandLine)...)
	fixture.Fails(p.T, err, parts...)
	return output
}

// Apply applies YAML with kubectl.
func (p *Project) Apply(yaml string, flags ...string) error {
	cmd := p.Command(append([]string{"kubectl", "apply", "--filename=-"}, flags...)...)
	cmd.Stdin = strings.NewReader(yaml)
	_, err := cmd.Output(context.Background())
	return err
}

// Get returns a JSONPath of what `kubectl get` finds, or "" if it finds nothing.
func (p *Project) Get(what, path string) string {
	output, _ := p.Command(append([]string{"kubectl", "get", "--output=jsonpath=" + path}, strings.Fields(what)...)...).Output(context.Background())
	return output
}

// Exists reports whether `kubectl get` finds an object.
func (p *Project) Exists(what string) bool { return p.Get(what, "{.metadata.uid}") != "" }

// Await waits until a JSONPath has a value.
func (p *Project) Await(what, path, want string) {
	p.T.Helper()
	fixture.Eventually(p.T, fmt.Sprintf("%s of %s is %q", path, what, want), func() bool { return p.Get(what, path) == want })
}

// Log collects output from several goroutines.
type Log struct {
	mu   sync.Mutex
	data bytes.Buffer
}

func (l *Log) Write(data []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.data.Write(data)
}

func (l *Log) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.data.String()
}

// Background is a command that runs until it is stopped or the test ends.
type Background struct {
	Log
	t    testing.TB
	stop context.CancelFunc
	done chan struct{}
}

// Start starts a command. If the test fails, the end of its output is shown.
func (p *Project) Start(args ...string) *Background { return p.StartCommand(p.Command(args...)) }

// StartCommand is Start for a command that has been changed.
func (p *Project) StartCommand(cmd command.Command) *Background {
	ctx, stop := context.WithCancel(context.Background())
	b := &Background{t: p.T, stop: stop, done: make(chan struct{})}
	go func() {
		defer close(b.done)
		fmt.Fprintln(b, "ended:", cmd.Stream(ctx, b))
	}()
	p.T.Cleanup(func() {
		b.Stop()
		if output := b.String(); p.T.Failed() {
			p.T.Logf("the output of %s ends with:\n%s", cmd.Args[0], output[max(0, len(output)-12000):])
		}
	})
	return b
}

// Stop sends SIGTERM, and waits.
func (b *Background) Stop() {
	b.stop()
	<-b.done
}

// Expect does something, and waits until the command prints a text anew.
func (b *Background) Expect(text string, action func()) {
	b.t.Helper()
	from := len(b.String())
	action()
	fixture.Eventually(b.t, "it prints "+text, func() bool { return strings.Contains(b.String()[from:], text) })
}

// Await waits until the command has printed a text.
func (b *Background) Await(text string) {
	b.t.Helper()
	fixture.Eventually(b.t, "it prints "+text, func() bool { return strings.Contains(b.String(), text) })
}
