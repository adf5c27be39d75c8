package host

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/deploy"
	"github.com/tilt-prepare/tilt-prepare/internal/loop"
)

const (
	// A controller that asks again after askedAgain is waiting. Its several watches of one kind all ask at once.
	askedAgain = 2 * time.Second
	// One that has not asked for stoppedAsking no longer waits. controller-runtime asks every 10 seconds.
	stoppedAsking = 25 * time.Second
)

// lack is a CRD that a controller has asked for.
type lack struct {
	deploy.NeededCRD
	// isCertain is set if the words were those of a missing CRD, and not just the name of its group.
	isCertain bool
	// first and last are when it asked outside of a reconcile. In one, the lack is only an error of that object.
	first, last time.Time
	// isAnswered is set once the CRD has been looked for. If the cluster still lacks it, obstacle says why.
	isAnswered bool
	obstacle   error
}

func (l lack) finding() *finding.Finding {
	return &finding.Finding{
		Message: fmt.Sprintf("the CRD of %s, which the cluster lacks and which cannot be supplied: %v", l.NeededCRD, l.obstacle),
		Cure:    "enable the provider that ships it, list its file in additional_resources, or apply it with kubectl",
	}
}

// missingAPI matches the errors of the Kubernetes libraries. A logger may have escaped their quotes.
var missingAPI = []*regexp.Regexp{
	regexp.MustCompile(`no matches for kind \\*"(?P<kind>\w+)\\*" in (?:versions? \[?|group )\\*"(?P<group>[\w.-]+)(?:/(?P<version>\w+))?`),
	regexp.MustCompile(`(?:server APIs:|no matches for) (?P<group>[\w-]+(?:\.[\w-]+)+)/(?P<version>v\d\w*)[:,] (?:the server could not find|no matches|Resource=)`),
	regexp.MustCompile(`server does not support API version \\*"(?P<group>[\w.-]+)/(?P<version>\w+)`),
}

// readLacks notes the CRDs that a line asks for.
func (l *controllerLog) readLacks(line string) {
	for _, pattern := range missingAPI {
		if !strings.Contains(line, "no matches") && !strings.Contains(line, "server ") {
			break
		}
		match := pattern.FindStringSubmatch(line)
		if match == nil {
			continue
		}

		need := deploy.NeededCRD{Group: match[pattern.SubexpIndex("group")], Version: match[pattern.SubexpIndex("version")]}
		if i := pattern.SubexpIndex("kind"); i >= 0 {
			need.Kind = match[i]
		}
		noted := l.note(need)
		noted.isCertain = true
		if !strings.Contains(line, "reconcileID") && !strings.Contains(line, "Reconciler error") {
			noted.last = time.Now()
			if noted.first.IsZero() {
				noted.first = noted.last
			}
		}
		return
	}

	for _, group := range l.foreignGroups {
		if strings.Contains(line, group) && regexp.MustCompile(`(^|[^\w.-])`+regexp.QuoteMeta(group)+`($|[^\w/-]|/v\d)`).MatchString(line) {
			l.note(deploy.NeededCRD{Group: group})
			l.foreignGroups = slices.DeleteFunc(slices.Clone(l.foreignGroups), func(other string) bool { return other == group })
		}
	}
}

// note returns the lack of a need, which it adds if that is new.
func (l *controllerLog) note(need deploy.NeededCRD) *lack {
	if i := slices.IndexFunc(l.lacks, func(known *lack) bool { return known.NeededCRD == need }); i >= 0 {
		return l.lacks[i]
	}

	l.lacks = append(l.lacks, &lack{NeededCRD: need})
	nudge(l.asked)
	return l.lacks[len(l.lacks)-1]
}

// answerLacks calls supply for each CRD that has not been looked for yet, and returns those that the cluster is still
// known to lack. The log is read on meanwhile.
func (l *controllerLog) answerLacks(supply func(deploy.NeededCRD) error) (unmet []*finding.Finding) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for i := 0; i < len(l.lacks); i++ {
		if each := l.lacks[i]; !each.isAnswered {
			l.mu.Unlock()
			obstacle := supply(each.NeededCRD)
			l.mu.Lock()
			each.isAnswered, each.obstacle = true, obstacle
			if obstacle != nil && each.isCertain {
				unmet = append(unmet, each.finding())
			}
		}
	}
	return unmet
}

// unmet returns the CRDs that the controller has asked for and that could not be supplied, and its denied watches.
func (l *controllerLog) unmet() (unmet []*finding.Finding) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, each := range l.lacks {
		if found := each.finding(); each.obstacle != nil {
			unmet = append(unmet, finding.New(found.Position, "It needs "+found.Message, found.Cure))
		}
	}
	for _, each := range l.denials {
		unmet = append(unmet, deniedWatch(each))
	}
	return unmet
}

// waitsFor returns the state of a controller that may be waiting for a CRD or a role, or "".
func (l *controllerLog) waitsFor(now time.Time) (state loop.State, message string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, each := range l.denials {
		if l.reviews[each] >= certainAfter {
			return loop.Failed, deniedWatch(each).Error()
		}
		state, message = loop.Starting, "its watch of "+each.Resource+" was denied"
	}

	for _, each := range l.lacks {
		hasAskedAgain, isSilent := each.last.Sub(each.first) > askedAgain, now.Sub(each.last) > stoppedAsking
		switch {
		case each.last.IsZero():
		case each.isAnswered && isSilent:
			l.dispensable[each.NeededCRD] = !hasAskedAgain
		case hasAskedAgain && each.obstacle != nil:
			return loop.Failed, "it waits for " + each.finding().Error()
		case hasAskedAgain || !l.dispensable[each.NeededCRD]:
			state, message = loop.Starting, "it has asked for the CRD of "+each.String()
		}
	}
	return state, message
}
