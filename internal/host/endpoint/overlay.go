package endpoint

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/tilt-prepare/tilt-prepare/internal/build/compile"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest/workload"
)

// defaultPortSource is a file for the main package that changes controller-runtime's default port. That serves a
// provider that sets no port, or declares a flag for it and never uses it.
const defaultPortSource = `package main

import tiltprepare_webhook %q

func init() { tiltprepare_webhook.DefaultPort = %d }
`

// edit replaces some bytes of a file, or inserts between two.
type edit struct {
	path           string
	offset, length int
	replacement    string
}

// Overlay returns the files that the compiler reads in place of the user's, so that a port or a certificate folder
// which the code fixes becomes the provider's own. No file on disk changes, and no line moves. While the controller
// runs it holds its ports, so they need not be free.
func (e *Endpoint) Overlay(
	ctx context.Context, recorded compile.Sources, certDir string, isRunning bool,
) (map[string][]byte, error) {
	source := readSource(e.provider.Build, recorded)
	servers := source.servers()
	fixed := slices.DeleteFunc(slices.Clone(purposes), func(p purpose) bool {
		return e.inPod(p) == 0 || len(servers) == 0 || !source.mayFixPort(p, e.inPod(p))
	})
	if e.mustMoveMetrics(source, servers) {
		fixed = append(fixed, metrics)
	}

	moved := slices.Clone(fixed)
	movesDefault := e.inPod(webhooks) != 0 && recorded.HasWebhookServer
	if movesDefault && !slices.Contains(moved, webhooks) {
		moved = append(moved, webhooks)
	}
	ports, err := e.compilePorts(ctx, moved, !isRunning)
	if err != nil {
		return nil, err
	}

	// An edit makes Go compile a package again, so a plain server outside the main package needs a reason.
	m := mover{ports: ports, toLoopback: e.inPod(webhooks) != 0 && e.plan.Cluster.Embedded && e.plan.Cluster.HostAddress == ""}
	servers = slices.DeleteFunc(servers, func(each server) bool {
		isLikely := each.form != asAddress || filepath.Dir(each.start.Filename) == source.main
		staysAsItIs := !movesDefault && !m.toLoopback
		needsNoChange := !isLikely || staysAsItIs
		return len(fixed) == 0 && needsNoChange
	})
	edits := m.edits(source, servers)
	e.logMoves(m, fixed, servers)

	for _, found := range source.certDirLiterals() {
		edits = append(edits, edit{found.Filename, found.Offset, len(found.text), strconv.Quote(certDir)})
		fmt.Fprintf(e.log, "In this build, %s at %s:%d is %q. The file is not changed.\n", found.text, found.Filename, found.Line, certDir)
	}

	for _, path := range slices.Sorted(maps.Keys(source.tooNew)) {
		fmt.Fprintf(e.log, "Warning: %v\n", source.tooNew[path])
	}

	overlay := source.edited(edits)
	if movesDefault {
		port := ports[e.inPod(webhooks)]
		overlay[filepath.Join(source.main, "zz_tilt_prepare_port.go")] = fmt.Appendf(nil, defaultPortSource, compile.WebhookPackage, port)
		fmt.Fprintf(e.log, "In this build, controller-runtime's default webhook port is %d.\n", port)
	}
	return overlay, nil
}

// defaultMetricsPort is controller-runtime's.
const defaultMetricsPort = 8080

// inCode returns the port that the build replaces for a purpose.
func (e *Endpoint) inCode(p purpose) int { return cmp.Or(e.inPod(p), defaultMetricsPort) }

// mustMoveMetrics reports whether the controller may serve on the default port for metrics with no flag to move it,
// beside another that may do the same. Alone it keeps that port, on which its user expects it.
func (e *Endpoint) mustMoveMetrics(source source, servers []server) bool {
	if !e.hasNeighbour() || source.namesFlag(metrics) ||
		workload.FlagValue(e.Container.Args, metrics.flags()...) != "" ||
		e.inPod(health) == defaultMetricsPort || e.inPod(webhooks) == defaultMetricsPort {
		return false
	}
	takesOptions := func(each server) bool { return each.form == asOptions }
	mayFixIt := len(servers) > 0 && source.mayFixPort(metrics, defaultMetricsPort)
	return slices.ContainsFunc(servers, takesOptions) || mayFixIt
}

// compilePorts settles and stores the ports that go into the binary, and returns them by the pod's.
func (e *Endpoint) compilePorts(ctx context.Context, moved []purpose, mustBeFree bool) (map[int]int, error) {
	ports := map[int]int{}
	return ports, e.updateListeners(ctx, func() error {
		e.ports.Compiled = moved
		for _, p := range moved {
			if err := e.assign(ctx, p, mustBeFree); err != nil {
				return err
			}
			// The port in the user's own flag wins over the assigned one.
			port, _ := e.userPort(p)
			ports[e.inCode(p)] = cmp.Or(port, e.ports.Assigned[p])
		}
		return nil
	})
}

// logMoves says what the mover does to the servers.
func (e *Endpoint) logMoves(m mover, fixed []purpose, servers []server) {
	var places []string
	for _, each := range servers {
		places = append(places, fmt.Sprintf("%s:%d", each.start.Filename, each.start.Line))
	}
	at := strings.Join(slices.Compact(places), ", ")

	for _, p := range fixed {
		fmt.Fprintf(e.log, "In this build, %d at %s is taken as %d. No file is changed.\n", e.inCode(p), at, m.ports[e.inCode(p)])
	}
	if m.toLoopback && at != "" {
		fmt.Fprintf(e.log, "In this build, all addresses at %s are taken as loopback.\n", at)
	}
}

// edited returns the files that have edits, with those made.
func (s source) edited(edits []edit) map[string][]byte {
	// The last edit of a file is made first, so that the offsets of the others hold.
	slices.SortFunc(edits, func(a, b edit) int { return b.offset - a.offset })
	changed := map[string][]byte{}
	for _, each := range edits {
		data, isChanged := changed[each.path]
		if !isChanged {
			data = s.files[each.path]
		}
		changed[each.path] = slices.Concat(data[:each.offset], []byte(each.replacement), data[each.offset+each.length:])
	}
	return changed
}
