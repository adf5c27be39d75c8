package host

import (
	"fmt"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/model/compile"
	"github.com/tilt-prepare/tilt-prepare/internal/model/workload"
	"github.com/tilt-prepare/tilt-prepare/internal/supervisor"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// clash returns the finding for a provider that needs another's port.
func clash(first, second string, port int, p purpose, isUsers bool) *finding.Finding {
	found := &finding.Finding{Message: fmt.Sprintf("%s and %s both need port %d", first, second, port)}
	if isUsers {
		found.Cure = fmt.Sprintf("change or remove that flag in extra_args.%s", second)
		return found
	}
	found.Message += fmt.Sprintf(", and %s has no flag to move its %s port", second, p)
	found.Cure = fmt.Sprintf("give its binary a --%s flag, or run one of them in a pod", p.flags()[0])
	return found
}

// Clashes returns the ports that two providers on the host both need, and that cannot be moved. It reads their
// source, so it needs no build.
func Clashes(p *plan.Plan) (clashes []*finding.Finding) {
	owners := map[int]string{}
	for i := range p.Providers {
		r := &Runner{Plan: p, Provider: &p.Providers[i]}
		e, err := r.readEndpoint()
		if e == nil || err != nil {
			continue // Applying reports the error.
		}
		for _, purpose := range purposes {
			port, isUsers := e.userPort(purpose)
			if !isUsers && !e.canMove(purpose) {
				port = e.inPod(purpose)
			}
			if owner := owners[port]; port != 0 && owner != "" {
				clashes = append(clashes, clash(owner, r.Provider.Name, port, purpose, isUsers))
			}
			owners[port] = r.Provider.Name
		}
	}
	return clashes
}

// canMove reports whether a flag or the build can give the controller another port than its pod's.
func (e *endpoint) canMove(p purpose) bool {
	var known supervisor.Flags
	files.ReadJSON(e.dir().HostFlags(e.Provider.Name), &known)
	if e.inPod(p) == 0 || e.Provider.Module != nil || known.First(p.flags()) != "" ||
		workload.FlagValue(e.controller.Args, p.flags()...) != "" {
		return true
	}
	source := readSource(e.Provider.Build, compile.ReadSources(e.dir(), e.Provider))
	return source.namesFlag(p) || len(source.portLiterals(p, e.inPod(p))) > 0 || p == webhooks && source.hasWebhookServer
}
