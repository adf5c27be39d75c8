package host

import (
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
type denial = kube.Access

func deniedWatch(d denial) *finding.Finding {
	return &finding.Finding{
		Message: fmt.Sprintf("%s may not list %s, so its watch never starts", d.User, d.Target()),
		Cure:    d.Cure() + ", or list a role that grants it in additional_resources",
	}
}

// readDenials notes the watch that a line says was denied.
func (l *controllerLog) readDenials(line string) {
	if !strings.Contains(line, "cannot list resource") {
		return
	}
	if match := deniedList.FindStringSubmatch(line); match != nil {
		found := denial{User: match[1], Verb: "list", Resource: match[2], Group: match[3], Namespace: match[4]}
		if !slices.Contains(l.denials, found) {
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
			wasCertain := err == nil && l.reviews[each] >= certainAfter
			isLifted = isLifted || wasCertain
			l.denials = slices.DeleteFunc(l.denials, func(other denial) bool { return other == each })
			delete(l.reviews, each)
			continue
		}

		l.reviews[each]++
		if l.reviews[each] == certainAfter {
			certain = append(certain, deniedWatch(each))
		}
	}
	return certain, isLifted
}

// certainAfter is how many reviews a denial must outlast. An aggregated role is empty for a moment after its apply.
const certainAfter = 2
