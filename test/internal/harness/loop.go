package harness

import (
	"encoding/json"
	"fmt"
	"net/url"
	"os/exec"
	"strings"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

// Report is what `status --output json` prints. It is spelt out here as a script would, so that a renamed key fails.
type Report struct {
	State      string `json:"state"`
	Message    string `json:"message"`
	Kubeconfig string `json:"kubeconfig"`
	TiltURL    string `json:"tilt_url"`
	Providers  []struct {
		Name      string `json:"name"`
		State     string `json:"state"`
		Message   string `json:"message"`
		DebugPort int    `json:"debug_port"`
	} `json:"providers"`
}

// Exec returns a command for a test that needs its process or its exit code.
func (p *Project) Exec(args ...string) *exec.Cmd {
	args = p.Command(args...).Args
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir = p.Dir
	cmd.Env = append(cmd.Environ(), p.Env...)
	return cmd
}

// Exits runs a command that must end with an exit code, and returns its standard output.
func (p *Project) Exits(code int, args ...string) string {
	p.T.Helper()
	output, got, log := p.outcome(args...)
	if got != code {
		p.T.Fatalf("%q exited with %d, not %d:\n%s%s", args, got, code, output, log)
	}
	return output
}

func (p *Project) outcome(args ...string) (output string, code int, log string) {
	var stdout, stderr strings.Builder
	cmd := p.Exec(args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); !errors.As(err, new(*exec.ExitError)) {
		fixture.Check(p.T, err)
	}
	return stdout.String(), cmd.ProcessState.ExitCode(), stderr.String()
}

// Status runs `status` with some flags, and checks that it exits with 0 if, and only if, all is ready.
func (p *Project) Status(flags ...string) (report Report) {
	p.T.Helper()
	output, code, log := p.outcome(append([]string{"tilt-prepare", "status", "--output=json"}, flags...)...)
	if json.Unmarshal([]byte(output), &report) != nil || (code == 0) != (report.State == "ready") {
		p.T.Fatalf("status exited with %d:\n%s%s", code, output, log)
	}
	return report
}

// Settles runs `status --wait` once. The loop and its first provider must then be in a state, with all the parts in
// the message.
func (p *Project) Settles(state string, parts ...string) Report {
	p.T.Helper()
	report := p.Status("--wait", fmt.Sprint("--timeout=", fixture.Patience()))
	if report.State != state || report.Providers[0].State != state {
		p.T.Fatalf("want %s, got %+v", state, report)
	}
	fixture.Contains(p.T, report.Providers[0].Message, parts...)
	return report
}

// AwaitState waits until the first provider is in a state, with a text in its message.
func (p *Project) AwaitState(state, text string) {
	p.T.Helper()
	var last Report
	defer func() {
		if p.T.Failed() {
			p.T.Logf("the last status was %+v", last)
		}
	}()
	fixture.Eventually(p.T, "it is "+state+": "+text, func() bool {
		last = p.Status()
		return len(last.Providers) > 0 && last.Providers[0].State == state && strings.Contains(last.Providers[0].Message, text)
	})
}

// Detach runs `up --detach`, which must succeed, and points the project's kubectl at the loop's cluster.
func (p *Project) Detach(flags ...string) *Tilt {
	p.T.Helper()
	p.Run(append([]string{"tilt-prepare", "up", "--detach"}, flags...)...)
	return p.Attach()
}

// Attach returns the Tilt of the project's running loop, and points the project's kubectl at its cluster. That Tilt's
// output is not collected: Logs asks for it.
func (p *Project) Attach() *Tilt {
	p.T.Helper()
	report := p.Status()
	address, err := url.Parse(report.TiltURL)
	fixture.Check(p.T, err)
	p.Env = append(p.Env, "KUBECONFIG="+report.Kubeconfig)

	own := p.For(p.T)
	own.Env = append(own.Env, "TILT_PORT="+address.Port())
	p.T.Cleanup(func() {
		if log, err := own.Try("tilt", "logs"); err == nil && p.T.Failed() {
			p.T.Logf("Tilt's log ends with:\n%s", log[max(0, len(log)-8000):])
		}
	})
	return &Tilt{Background: &Background{t: p.T}, project: own}
}

// Logs returns all that a resource has printed.
func (t *Tilt) Logs(resource string) string {
	t.t.Helper()
	return t.Run("logs", resource)
}
