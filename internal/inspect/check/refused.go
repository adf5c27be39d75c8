package check

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tilt-prepare/tilt-prepare/internal/inspect/logs"
	"github.com/tilt-prepare/tilt-prepare/internal/kube"
)

// refusalKey is what the refusals of one write have in common. Its access has no verb.
type refusalKey struct {
	kube.Access
	isDryRun bool
}

// refusal is a write that the API server or a webhook has refused.
type refusal struct {
	logs.Repeat
	verb string
	code int
	// taken is the last time that the server took the same request. One reconcile may make several, of which one fails.
	taken time.Time
}

type refusals map[refusalKey]*refusal

// isRefusal reports whether an answer faults the write itself. A conflict passes, and so does a server's error, as while a
// webhook is at a breakpoint. A status is not found if the CRD has no such subresource.
func isRefusal(r logs.AuditedRequest) bool {
	return slices.Contains([]int{http.StatusBadRequest, http.StatusForbidden, http.StatusUnprocessableEntity}, r.Code) ||
		(r.Code == http.StatusNotFound && r.Subresource == "status")
}

func (all refusals) note(r logs.AuditedRequest) {
	if !r.AsksToWrite() || r.Resource == "events" {
		return
	}
	key := refusalKey{r.Access, r.IsDryRun}
	key.Verb = ""

	switch {
	case isRefusal(r):
		all[key] = cmp.Or(all[key], &refusal{})
		all[key].Add(r.At)
		all[key].verb, all[key].code = r.Verb, r.Code
	case r.IsWrite() && r.Verb == "delete":
		// Nobody tries again for an object or a Cluster that has gone.
		maps.DeleteFunc(all, func(each refusalKey, _ *refusal) bool {
			return each.Namespace == r.Namespace && (r.Resource == "clusters" || (each.Resource == r.Resource && each.Name == r.Name))
		})
	case r.Code/100 == 2 && all[key] != nil:
		all[key].taken = r.At
	}
}

// isMended reports whether a later reconcile has made the request with no refusal.
func (r *refusal) isMended() bool {
	const reconcileTakes = time.Second
	return r.taken.Sub(r.Last) > reconcileTakes && time.Since(r.taken) > reconcileTakes
}

// findRefusals returns the writes of the running controllers that keep being refused, other than by RBAC.
func (c *Checker) findRefusals(ctx context.Context) (findings []Finding, doubt string, _ error) {
	for _, key := range slices.SortedFunc(maps.Keys(c.refusals), func(a, b refusalKey) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) }) {
		r := c.refusals[key]
		provider, isProvider := c.manifests.accounts[key.User]
		if !isProvider || r.IsForgotten() || r.isMended() || r.Last.Before(c.controllers[provider].Launched) {
			delete(c.refusals, key)
			continue
		}

		access := key.Access
		access.Verb = r.verb
		if r.code == http.StatusForbidden {
			if isDenied, err := c.Client.Denies(ctx, access); err != nil {
				return nil, "", err
			} else if isDenied {
				delete(c.refusals, key)
				continue
			}
		}

		if r.IsLasting() {
			findings = Merge(findings, c.refused(provider, access, key.isDryRun, r))
		} else if r.Count > 1 && !r.IsOver() {
			doubt = fmt.Sprintf("a write of %s to %s is refused, and that may be temporary", provider, access.Target())
		}
	}
	return findings, doubt, nil
}

// refused returns the finding for a refusal. It stands for all of the same provider and resource.
func (c *Checker) refused(provider string, access kube.Access, isDryRun bool, r *refusal) Finding {
	what := strings.TrimSpace(access.Target() + " " + strings.Trim(access.Namespace+"/"+access.Name, "/"))
	if isDryRun {
		what += " as a dry run"
	}
	reason := fmt.Sprintf("the status is %d, and its log does not say why", r.code)
	if logged := c.logged[provider].reasonFor(access); logged != "" {
		reason = c.Secrets.OneLine(logged)
	}

	fix := "correct what it writes, or the validation that refuses it"
	switch {
	case r.code == http.StatusNotFound:
		fix = "if the object exists, its CRD lacks the subresource; add `// +kubebuilder:subresource:status` and generate the CRDs"
	case isDryRun:
		fix = "the core finds out what a ClusterClass changes by dry runs, so a webhook must let those pass its checks of immutability; " +
			"see IsDryRunRequest in Cluster API's util/topology"
	}

	found := newFinding("refused", access.Target(), provider, fmt.Sprintf("%s has been refused %d times to %s %s: %s", provider, r.Count, r.verb, what, reason), fix)
	found.id = "refused" + provider + access.Target()
	return found
}

// reasonFor returns the last error that names the kind of a refused request, and if possible its object, or "".
func (l *logged) reasonFor(access kube.Access) (reason string) {
	if l == nil {
		return ""
	}
	for _, text := range l.refusals {
		if !strings.Contains(strings.ToLower(text), strings.TrimSuffix(access.Resource, "s")) {
			continue
		}
		if strings.Contains(text, access.Name) {
			return text
		}
		reason = cmp.Or(reason, text)
	}
	return reason
}
