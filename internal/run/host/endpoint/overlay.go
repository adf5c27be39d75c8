package endpoint

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/tilt-prepare/tilt-prepare/internal/model/compile"
)

// defaultPortSource is a file for the main package that changes controller-runtime's default port. That serves a
// provider that sets no port, or declares a flag for it and never uses it.
const defaultPortSource = `package main

import tiltprepare_webhook %q

func init() { tiltprepare_webhook.DefaultPort = %d }
`

// edit replaces a literal.
type edit struct {
	literal
	replacement string
}

// Overlay returns the files that the compiler reads in place of the user's, so that a port or a certificate folder
// which the code fixes becomes the provider's own. No file on disk changes, and no line moves. While the controller
// runs it holds its ports, so they need not be free.
func (e *Endpoint) Overlay(
	ctx context.Context, recorded compile.Sources, certDir string, isRunning bool,
) (map[string][]byte, error) {
	source := readSource(e.provider.Build, recorded)
	overlay := map[string][]byte{}
	var edits []edit

	err := e.updateListeners(ctx, func() error {
		e.ports.Compiled = nil
		for _, p := range purposes {
			if e.inPod(p) == 0 {
				continue
			}
			literals := source.portLiterals(p, e.inPod(p))
			movesDefault := p == webhooks && recorded.HasWebhookServer
			if len(literals) == 0 && !movesDefault {
				continue
			}

			// The port in the user's own flag wins over the assigned one.
			if err := e.assign(ctx, p, !isRunning); err != nil {
				return err
			}
			e.ports.Compiled = append(e.ports.Compiled, p)
			port, _ := e.userPort(p)
			port = cmp.Or(port, e.ports.Assigned[p])

			for _, found := range literals {
				edits = append(edits, edit{found, strings.Replace(found.text, strconv.Itoa(e.inPod(p)), strconv.Itoa(port), 1)})
			}
			if movesDefault {
				path := filepath.Join(source.main, "zz_tilt_prepare_port.go")
				overlay[path] = fmt.Appendf(nil, defaultPortSource, compile.WebhookPackage, port)
				fmt.Fprintf(e.log, "In this build, controller-runtime's default webhook port is %d.\n", port)
			}
		}
		return nil
	})
	for _, found := range source.certDirLiterals() {
		edits = append(edits, edit{found, strconv.Quote(certDir)})
	}

	// The last edit of a file is made first, so that the offsets of the others hold.
	slices.SortFunc(edits, func(a, b edit) int { return b.Offset - a.Offset })
	for _, each := range edits {
		data := source.files[each.Filename]
		data = slices.Concat(data[:each.Offset], []byte(each.replacement), data[each.Offset+len(each.text):])
		source.files[each.Filename], overlay[each.Filename] = data, data
		fmt.Fprintf(e.log, "In this build, %s at %s:%d is %s. The file is not changed.\n",
			each.text, each.Filename, each.Line, each.replacement)
	}
	return overlay, err
}
