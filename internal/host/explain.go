package host

import (
	"context"
	stderrors "errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest/workload"
)

// maxWords is how much of each of a controller's last lines an error repeats.
const maxWords = 600

// ownFailure is the error of a controller that has ended or never became ready, as opposed to one of ours in starting it.
type ownFailure struct{ error }

// explain adds to a controller's own failure its last words, and all that is known of what it may lack.
func (c *controller) explain(ctx context.Context, cause error) error {
	if !errors.As(cause, new(ownFailure)) || ctx.Err() != nil {
		return cause
	}
	r, causes := c.runner, []error{cause}
	add := func(message, fix string) { causes = append(causes, &finding.Finding{Message: message, Cure: fix}) }

	if flag := c.log.refusedFlag(); flag != "" && !c.wasReady {
		add("It has no flag "+flag, "remove that from extra_args in the settings, or from the arguments in its manifests")
		return stderrors.Join(causes...)
	}

	// A secret is masked before its line is cut, or a part of it would not be known.
	lines, takenPort := c.log.lastWords()
	words := strings.Join(lines, "\n")
	if words != "" {
		var shown string
		for line := range strings.SplitSeq(r.Secrets.Hide(words), "\n") {
			shown += "\n  " + strings.ToValidUTF8(line[:min(len(line), maxWords)], "")
		}
		add("Its last words were:"+shown, "")
	}

	known := len(causes)
	for _, each := range c.log.unmet() {
		causes = append(causes, each)
	}
	if takenPort != 0 {
		add(fmt.Sprintf("It needs port %d, which is taken by %s", takenPort, loop.FindPortHolder(ctx, "", takenPort)),
			"stop that, or change the port: with extra_args if the controller has a flag for it, and otherwise in its code")
	}
	isCauseCertain := len(causes) > known
	differences := compare(r.Plan, r.Provider)
	for _, each := range differences {
		if slices.ContainsFunc(each.signs, func(sign string) bool { return strings.Contains(words, sign) }) {
			causes = append(causes, &each.Finding)
		}
	}

	// Guesses are only for a failure that nothing has explained.
	if len(causes) > known {
		differences = nil
	}
	if len(r.Provider.UnsetVariables) > 0 {
		add("It may need a value for "+strings.Join(r.Provider.UnsetVariables, ", "),
			"export that and restart Tilt, or set it under kustomize_substitutions in the settings")
	}
	if !isCauseCertain {
		causes = append(causes, r.withheld(words))
	}
	if !c.wasReady && strings.Contains(cause.Error(), "exit status 0") {
		add("It ended as a command-line tool would", "if "+r.Provider.Build.Main+" is not the controller, set go_main")
	}
	if !c.wasReady && slices.ContainsFunc(differences, func(d difference) bool { return d.isLikely }) {
		add("The host also differs from its pod in ways that `tilt-prepare doctor` lists", "if one of them is the cause, "+workload.PodFix(r.Plan.Cluster))
	}
	return stderrors.Join(causes...)
}
