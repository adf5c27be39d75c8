package host

import (
	"bytes"
	"cmp"
	"context"
	stderrors "errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/ports"
)

// needs reads a controller's log on its way to the user, for signs of what the controller lacks, and says so plainly.
// controller-runtime's own words for a missing CRD are buried in retries, and it stays "ready" meanwhile.
type needs struct {
	name string
	log  io.Writer

	mu         sync.Mutex
	unfinished []byte
	// groups are the API groups that it asked for and did not find.
	groups    []string
	takenPort int
}

// The errors of the Kubernetes libraries. A logger may have escaped their quotes.
var (
	missingKind  = regexp.MustCompile(`no matches for kind \\*"(\w+)\\*" in (?:versions? \[?|group )\\*"([\w.-]+)`)
	missingGroup = regexp.MustCompile(`(?:server APIs:|no matches for) ()([\w-]+(?:\.[\w-]+)+)/v\d\w*[:,] (?:the server could not find|no matches|Resource=)`)
	portInUse    = regexp.MustCompile(`listen tcp\S* \S*:(\d+): bind: address already in use`)
)

const crdCure = "enable the provider that ships it, list its file in additional_resources, or apply it with kubectl"

func (n *needs) Write(data []byte) (int, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if _, err := n.log.Write(data); err != nil {
		return 0, err
	}
	n.unfinished = append(n.unfinished, data...)
	end := bytes.LastIndexByte(n.unfinished, '\n') + 1
	for line := range bytes.Lines(n.unfinished[:end]) {
		n.read(line)
	}
	// Only the end of a very long line is kept.
	n.unfinished = n.unfinished[max(end, len(n.unfinished)-64<<10):]
	return len(data), nil
}

func (n *needs) read(line []byte) {
	if match := portInUse.FindSubmatch(line); match != nil {
		n.takenPort, _ = strconv.Atoi(string(match[1]))
	}
	match := missingKind.FindSubmatch(line)
	if match == nil && bytes.Contains(line, []byte("/v")) {
		match = missingGroup.FindSubmatch(line)
	}
	if match == nil || slices.Contains(n.groups, string(match[2])) {
		return
	}
	n.groups = append(n.groups, string(match[2]))
	fmt.Fprintf(n.log, "\nWarning: %s needs the CRD of %s in %s, which the cluster lacks; %s.\n",
		n.name, cmp.Or(string(match[1]), "a kind"), match[2], crdCure)
}

// forget drops what an earlier binary lacked.
func (n *needs) forget() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.groups, n.takenPort = nil, 0
}

func (n *needs) missingGroups() []string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Clone(n.groups)
}

// explain adds to the error of a controller that has ended all that is known of what it may lack.
func (n *needs) explain(ctx context.Context, cause error, unsetVariables []string) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	causes := []error{cause}
	add := func(message, cure string) { causes = append(causes, &finding.Finding{Message: message, Cure: cure}) }
	if len(n.groups) > 0 {
		add("It needs CRDs of "+strings.Join(n.groups, ", "), crdCure)
	}
	if n.takenPort != 0 {
		add(fmt.Sprintf("It needs port %d, which is taken by %s", n.takenPort, ports.FindHolder(ctx, "", n.takenPort)),
			"stop that, or give the controller another port with extra_args")
	}
	if len(unsetVariables) > 0 {
		add("It may need a value for "+strings.Join(unsetVariables, ", "),
			"export that and restart Tilt, or set it under kustomize_substitutions in the settings")
	}
	return stderrors.Join(causes...)
}
