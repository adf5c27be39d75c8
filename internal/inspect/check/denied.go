package check

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/inspect/audit"
	"github.com/tilt-prepare/tilt-prepare/internal/kube"
)

// certainAfter is how long a denial must last. An aggregated role is empty for a moment after its apply.
var certainAfter = 3 * time.Second

// denial stands for all refusals of one verb on one resource to one account.
type denial struct {
	// example is the last of them.
	example     kube.Access
	first, last time.Time
}

type denials map[kube.Access]*denial

func (d *denials) note(r audit.Request) {
	if r.Code != http.StatusForbidden {
		return
	}
	if *d == nil {
		*d = denials{}
	}

	key := r.Access
	if key.Namespace, key.Name = "", ""; key.Verb == "watch" {
		key.Verb = "list"
	}
	if (*d)[key] == nil {
		(*d)[key] = &denial{first: r.At}
	}
	(*d)[key].example, (*d)[key].last = r.Access, r.At
}

// findDenials returns the refusals to the running controllers that RBAC would repeat. A webhook's refusal, or one in a
// namespace that is being deleted, has the same status and is not among them.
func (c *Checker) findDenials(ctx context.Context) (findings []Finding, doubt string, _ error) {
	for key, d := range c.denials {
		provider, isProvider := c.accounts[key.User]
		if !isProvider {
			continue
		}
		isDenied := d.last.After(c.Launched(provider))
		if isDenied {
			var err error
			if isDenied, err = c.Client.Denies(ctx, d.example); err != nil {
				return nil, "", err
			}
		}

		message := fmt.Sprintf("%s may not %s %s", provider, d.example.Verb, key.Target())
		switch {
		case !isDenied:
			delete(c.denials, key)
		case time.Since(d.first) < certainAfter:
			doubt = message + ", unless its role is only late"
		default:
			findings = append(findings, Finding{
				Check: "denied", Providers: []string{provider}, id: fmt.Sprint(key),
				Finding: finding.Finding{
					Message: message + ", and has tried to",
					Cure:    fmt.Sprintf("add `%s` and generate the manifests", key.Marker()),
				},
			})
		}
	}
	slices.SortFunc(findings, func(a, b Finding) int { return strings.Compare(a.id, b.id) })
	return findings, doubt, nil
}
