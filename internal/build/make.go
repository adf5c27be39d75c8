package build

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/command"
)

// MakeTools runs make targets, as upstream does. The tools that upstream needed and we do not may have none.
func MakeTools(ctx context.Context, targets []string, log io.Writer) error {
	for _, target := range targets {
		_, err := command.Command{Args: []string{"make", "--", target}, Script: true}.Output(ctx)
		noTarget := err != nil && strings.Contains(err.Error(), "No rule to make target")
		if noTarget && slices.Contains([]string{"kustomize", "clusterctl", "envsubst"}, target) {
			fmt.Fprintf(log, "Warning: --tools: there is no make target %s, and tilt-prepare does not need it\n", target)
		} else if err != nil {
			return errors.Wrapf(err, "--tools %s", target)
		}
	}
	return nil
}
