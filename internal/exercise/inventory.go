package exercise

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/command"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
)

// maxInventory bounds what the inventory may print.
const maxInventory = 16 * files.MiB

// inventory is the user's command that prints the resources outside the cluster. A nil one prints nothing.
type inventory struct {
	command command.Command
	// baseline counts the lines that it printed before the life began.
	baseline map[string]int
	// running lets one call run at a time.
	running sync.Mutex
}

// newInventory runs the command for the first time. What it prints then is not the life's.
func newInventory(ctx context.Context, cmd command.Command) (*inventory, error) {
	cmd.Script = true
	i := &inventory{command: cmd, baseline: map[string]int{}}
	lines, err := i.added(ctx)
	for _, line := range lines {
		i.baseline[line]++
	}
	return i, err
}

// added runs the command, and returns the lines that it has gained, sorted. A line that stands twice is two resources.
func (i *inventory) added(ctx context.Context) (lines []string, _ error) {
	if i == nil {
		return nil, nil
	}
	i.running.Lock()
	defer i.running.Unlock()

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	slow := time.AfterFunc(sayEvery, func() { files.MentionWait(ctx, func() string { return "the inventory" }) })
	defer slow.Stop()

	output := &command.Limited{Limit: maxInventory, Stop: cancel}
	switch err := i.command.Into(ctx, output); {
	case output.Exceeded:
		return nil, errors.Errorf("the inventory prints over %d MiB; have it print only an ID for each resource", maxInventory/files.MiB)
	case err != nil:
		return nil, errors.Errorf("the inventory has failed: %v; it must exit with 0, also while there is no resource", err)
	}

	known := maps.Clone(i.baseline)
	for line := range strings.Lines(output.Printed.String()) {
		line = strings.TrimSpace(line)
		known[line]--
		if line != "" && known[line] < 0 {
			lines = append(lines, line)
		}
	}
	slices.Sort(lines)
	return lines, nil
}
