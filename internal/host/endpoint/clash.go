package endpoint

import (
	"fmt"
	"io"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/build/compile"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest/workload"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// clash returns the finding for a provider that needs another's port.
func clash(first, second string, port int, p purpose, isUserSet bool) *finding.Finding {
	found := &finding.Finding{Message: fmt.Sprintf("%s and %s both need port %d", first, second, port)}
	if isUserSet {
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
		e, err := Read(p, &p.Providers[i], io.Discard)
		if e == nil || err != nil {
			continue // Applying reports the error.
		}
		for _, purpose := range purposes {
			port, isUserSet := e.userPort(purpose)
			if !isUserSet && !e.canMove(purpose) {
				port = e.inPod(purpose)
			}
			if owner := owners[port]; port != 0 && owner != "" {
				clashes = append(clashes, clash(owner, e.provider.Name, port, purpose, isUserSet))
			}
			owners[port] = e.provider.Name
		}
	}
	return clashes
}

// canMove reports whether a flag or the build can give the controller another port than its pod's.
func (e *Endpoint) canMove(p purpose) bool {
	if e.inPod(p) == 0 || e.provider.Module != nil || lastHelp(e.dir, e.provider.Name).Flags.First(p.flags()) != "" ||
		workload.FlagValue(e.Container.Args, p.flags()...) != "" {
		return true
	}
	source := readSource(e.provider.Build, compile.ReadSources(e.dir, e.provider))
	servesWebhooks := p == webhooks && source.hasWebhookServer
	mayFixIt := source.mayFixPort(p, e.inPod(p)) && len(source.servers()) > 0
	return source.namesFlag(p) || servesWebhooks || mayFixIt
}
