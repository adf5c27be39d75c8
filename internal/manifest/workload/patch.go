package workload

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"
	corev1 "k8s.io/api/core/v1"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// flattenArgs leaves the container with the binary as its command, and all else, extraArgs too, as its arguments.
// It warns of what it must drop.
func (c Container) flattenArgs(extraArgs []string) (warnings []*finding.Finding) {
	if err := c.Object.GetAll(&corev1.PodTemplateSpec{}, "spec", "template"); err != nil {
		const format = "%s has a field in its pod that Kubernetes does not know, which is dropped (%v)"
		warnings = append(warnings, &finding.Finding{Message: fmt.Sprintf(format, c.Object.Ref(), err), Cure: "correct or remove it"})
	}
	if !c.unwrapShell() {
		warnings = append(warnings, &finding.Finding{
			Message: c.Describe() + " starts through a shell script, which is dropped",
			Cure:    "give the binary its arguments with extra_args",
		})
	}
	c.Args = slices.Concat(c.Command[min(1, len(c.Command)):], c.Args)
	c.Command = c.Command[:min(1, len(c.Command))]
	for _, arg := range extraArgs {
		// The kubelet expands $(VAR) and $$ in arguments, and the user's text is to arrive as it is.
		if strings.Contains(arg, "$(") || strings.Contains(arg, "$$") {
			arg = strings.ReplaceAll(arg, "$", "$$")
		}
		c.Args = append(c.Args, arg)
	}
	return warnings
}

// unwrapShell takes the command out of `sh -c`, and reports whether that lost nothing.
func (c Container) unwrapShell() bool {
	all := slices.Concat(c.Command, c.Args)
	if len(c.Command) == 0 || !slices.Contains([]string{"sh", "bash", "ash"}, path.Base(all[0])) {
		return true
	}
	c.Command, c.Args = nil, nil
	if len(all) != 3 || !strings.HasSuffix(all[1], "c") {
		return false
	}
	script := strings.TrimPrefix(strings.TrimSpace(strings.ReplaceAll(all[2], "\\\n", " ")), "exec ")
	words, err := shellquote.Split(script)
	if err != nil || strings.ContainsAny(script, ";|&<>$`\n") {
		return false
	}
	c.Command = words
	return true
}

// WaitsForDebugger reports whether a controller is held at its start until a debugger lets it go.
func WaitsForDebugger(debug plan.Debug) bool { return debug.Port != 0 && !debug.Continue }
