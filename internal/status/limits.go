package status

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
)

// answerPatience is how long a wait lasts for something that should answer at once.
var answerPatience = time.Minute

// maxRestores is how often one wait sees an object applied again, before it takes its deletion for no accident.
const maxRestores = 2

// waitLimits ends the waits that no command's own timeout bounds.
type waitLimits struct {
	// unansweredSince is zero unless the last report waited for an answer.
	unansweredSince time.Time
	// deleted has the UIDs under which each object was found to be deleted.
	deleted map[manifest.Ref][]types.UID
}

// apply takes in a wait's next report, and makes it a failure if the wait has reached a limit.
func (l *waitLimits) apply(report *Report) {
	switch {
	case report.unanswered == "":
		l.unansweredSince = time.Time{}
	case l.unansweredSince.IsZero():
		l.unansweredSince = time.Now()
	case time.Since(l.unansweredSince) > answerPatience:
		report.giveUp(fmt.Sprintf("nothing has changed for %s: %s", answerPatience, report.unanswered))
	}

	if l.deleted == nil {
		l.deleted = map[manifest.Ref][]types.UID{}
	}
	for _, object := range report.toRestore {
		if !slices.Contains(l.deleted[object.Ref], object.UID) {
			l.deleted[object.Ref] = append(l.deleted[object.Ref], object.UID)
		}
		if len(l.deleted[object.Ref]) > maxRestores {
			report.giveUp(fmt.Sprintf("%s is deleted each time that it is applied; stop what deletes it, or remove it with `patches`", object.Ref))
		}
	}
}
