package check

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/inspect/logs"
	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
)

// certainAfter is how long a denial must last. An aggregated role is empty for a moment after its apply.
var certainAfter = 3 * time.Second

// denial stands for all refusals of one verb on one resource to one account.
type denial struct {
	// Example is the last of them. Its JSON leaves out the user.
	Example kube.Access `json:"example"`
	User    string      `json:"user"`
	First   time.Time   `json:"first"`
	Last    time.Time   `json:"last"`
}

// denials holds each denial by its access, without the object.
type denials map[kube.Access]denial

func (d denials) note(r logs.AuditedRequest) {
	if r.Code == http.StatusForbidden {
		d.add(denial{Example: r.Access, User: r.User, First: r.At, Last: r.At})
	}
}

func (d denials) add(added denial) {
	added.Example.User = added.User
	key := added.Example
	key.Namespace, key.Name = "", ""
	if key.Verb == "watch" {
		key.Verb = "list"
	}

	if known, isKnown := d[key]; isKnown {
		if known.First.Before(added.First) {
			added.First = known.First
		}
		if known.Last.After(added.Last) {
			added.Example, added.Last = known.Example, known.Last
		}
	}
	d[key] = added
}

// readDenials returns the denials that a follower has stored in a file, if there is one.
func readDenials(path string) denials {
	var stored []denial
	files.ReadJSON(path, &stored)
	read := denials{}
	for _, each := range stored {
		read.add(each)
	}
	return read
}

// storeDenials writes the denials to the checker's file, if they have changed.
func (c *Checker) storeDenials() error {
	if c.DenialsFile == "" || maps.Equal(c.denials, c.storedDenials) {
		return nil
	}
	c.storedDenials = maps.Clone(c.denials)
	return files.WriteJSON(c.DenialsFile, slices.Collect(maps.Values(c.denials)), files.Private)
}

// findDenials returns the refusals to the running controllers that RBAC would repeat. A webhook's refusal, or one in a
// namespace that is being deleted, has the same status and is not among them.
func (c *Checker) findDenials(ctx context.Context) (findings []Finding, doubt string, _ error) {
	for key, d := range c.denials {
		provider, isProvider := c.manifests.accounts[key.User]
		if !isProvider {
			continue
		}
		isDenied := d.Last.After(c.controllers[provider].Launched)
		if isDenied {
			var err error
			isDenied, err = c.Client.Denies(ctx, d.Example)
			if err != nil {
				return nil, "", err
			}
		}

		message := fmt.Sprintf("%s may not %s %s", provider, d.Example.Verb, key.Target())
		switch {
		case !isDenied:
			delete(c.denials, key)
		case time.Since(d.First) < certainAfter:
			doubt = message + ", unless its role is only late"
		default:
			findings = append(findings, Finding{
				Check: "denied", Object: key.Target(), Providers: []string{provider}, id: fmt.Sprint(key),
				Finding: finding.Finding{Message: message + ", and has tried to", Cure: c.fixForDenial(ctx, provider, key)},
			})
		}
	}
	return sortByID(findings), doubt, nil
}

// fixForDenial returns how to grant an access. The manifests may grant it already, by an object that was deleted.
func (c *Checker) fixForDenial(ctx context.Context, provider string, denied kube.Access) string {
	if c.Applied != nil {
		ctx, cancel := context.WithTimeout(ctx, kube.QuickTimeout)
		defer cancel()
		deleted, _ := c.Client.FindDeleted(ctx, c.Applied(provider)) // Without an answer, the usual fix is the likeliest.
		if len(deleted) > 0 {
			return fmt.Sprintf("%s; `tilt-prepare status --wait` returns once the loop has applied it again", deleted[0])
		}
	}

	// Another provider's code cannot know the user's kinds, and a marker in the user's would widen the wrong role.
	if !c.manifests.isOwn(provider) {
		return fmt.Sprintf("add to your own manifests a ClusterRole that allows it, and a ClusterRoleBinding of that to the ServiceAccount %s", denied.Account())
	}
	return denied.Cure()
}
