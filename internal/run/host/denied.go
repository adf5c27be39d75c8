package host

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/kube"
)

// deniedList matches client-go's words for a watch that its account may not start. The controller's health check
// passes, while it reconciles nothing.
var deniedList = regexp.MustCompile(`(?i:failed to list) .* User \\*"(system:serviceaccount:[\w.:-]+)\\*" cannot list resource \\*"([\w.-]+)\\*" ` +
	`in API group \\*"([\w.-]*)\\*"(?: in the namespace \\*"([\w-]+))?`)

// denial is such a watch.
type denial struct{ user, resource, group, namespace string }

func (d denial) finding() *finding.Finding {
	return &finding.Finding{
		Message: fmt.Sprintf("%s may not list %s, so its watch never starts", d.user, strings.TrimSuffix(d.resource+"."+d.group, ".")),
		Cure: fmt.Sprintf("add `// +kubebuilder:rbac:groups=%s,resources=%s,verbs=get;list;watch` and generate the manifests, "+
			"or list a role that grants it in additional_resources", cmp.Or(d.group, `""`), d.resource),
	}
}

// holds asks the API server whether the list is still denied. A role may have been a moment late, or been mended since.
func (d denial) holds(ctx context.Context, client *kube.Client) (bool, error) {
	type attributes struct {
		Verb      string `json:"verb"`
		Group     string `json:"group"`
		Resource  string `json:"resource"`
		Namespace string `json:"namespace"`
	}
	var review struct {
		Spec struct {
			User       string     `json:"user"`
			Groups     []string   `json:"groups"`
			Attributes attributes `json:"resourceAttributes"`
		} `json:"spec"`
		Status struct {
			Allowed bool `json:"allowed"`
		} `json:"status"`
	}
	namespace, _, _ := strings.Cut(strings.TrimPrefix(d.user, "system:serviceaccount:"), ":")
	review.Spec.User, review.Spec.Attributes = d.user, attributes{"list", d.group, d.resource, d.namespace}
	review.Spec.Groups = []string{"system:authenticated", "system:serviceaccounts", "system:serviceaccounts:" + namespace}

	ctx, cancel := context.WithTimeout(ctx, kube.QuickTimeout)
	defer cancel()
	err := client.Post(ctx, "/apis/authorization.k8s.io/v1/subjectaccessreviews", review, &review)
	return !review.Status.Allowed, err
}

// readDenials notes the watch that a line says was denied.
func (l *controllerLog) readDenials(line string) {
	if !strings.Contains(line, "cannot list resource") {
		return
	}
	if match := deniedList.FindStringSubmatch(line); match != nil {
		if found := (denial{match[1], match[2], match[3], match[4]}); !slices.Contains(l.denials, found) {
			l.denials = append(l.denials, found)
		}
	}
}

// reviewDenials keeps the denials that hold, and finds those that have held twice in a row to be certain. It returns
// the ones that have just become so, and reports whether a certain one was lifted.
func (l *controllerLog) reviewDenials(holds func(denial) (bool, error)) (certain []*finding.Finding, isLifted bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, each := range slices.Clone(l.denials) {
		l.mu.Unlock()
		isDenied, err := holds(each)
		l.mu.Lock()

		// One that cannot be reviewed is dropped too. The log will tell of it again.
		if err != nil || !isDenied {
			isLifted = isLifted || err == nil && l.reviews[each] >= certainAfter
			l.denials = slices.DeleteFunc(l.denials, func(other denial) bool { return other == each })
			delete(l.reviews, each)
		} else if l.reviews[each]++; l.reviews[each] == certainAfter {
			certain = append(certain, each.finding())
		}
	}
	return certain, isLifted
}

// certainAfter is how many reviews a denial must outlast. An aggregated role is empty for a moment after its apply.
const certainAfter = 2
