package check

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest/workload"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// findMiswired finds the webhooks that the API server would not trust once cert-manager gives them their certificates.
// On the host the local CA does that, and hides the mistake.
func findMiswired(p *plan.Provider, objects []*manifest.Object) (findings []Finding) {
	var certificates, hosts []string
	for _, o := range objects {
		if o.Ref().Is(manifest.CertManagerGroup, "Certificate") {
			var names []string
			_ = o.Get(&names, "spec", "dnsNames") // The API server reports a malformed one.
			certificates, hosts = append(certificates, cmp.Or(o.GetNamespace(), p.Namespace)+"/"+o.GetName()), append(hosts, names...)
		}
	}

	for _, o := range objects {
		from, services := o.GetAnnotations()[manifest.InjectFromCertificate], workload.CalledServices([]*manifest.Object{o})
		if from == "" || len(services) == 0 {
			continue
		}

		if !slices.Contains(certificates, from) {
			fix := "add that Certificate to the manifests"
			if len(certificates) > 0 {
				fix = "set the annotation to " + strings.Join(certificates, " or ")
			}
			found := newFinding("webhook", from, p.Name,
				fmt.Sprintf("%s: %s has `%s: %s`, and the manifests have no such Certificate", p.Name, o.Ref(), manifest.InjectFromCertificate, from), fix)
			found.id = p.Name + from
			findings = Merge(findings, found)
		}

		for _, service := range slices.Sorted(maps.Keys(services)) {
			namespace, name, _ := strings.Cut(service, "/")
			host := name + "." + namespace + ".svc"
			if len(certificates) > 0 && !slices.Contains(hosts, host) && !slices.Contains(hosts, "*."+namespace+".svc") {
				findings = Merge(findings, newFinding("webhook", host, p.Name,
					fmt.Sprintf("%s: the API server calls its webhooks as %s, and no Certificate has that name", p.Name, host),
					"add it to the Certificate's dnsNames"))
			}
		}
	}
	return findings
}
