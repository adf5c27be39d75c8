package repo

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/tilt-prepare/tilt-prepare/finding"
)

// UnclearMainError says that a provider has main packages, and that nothing tells which is its controller.
type UnclearMainError struct{ *finding.Finding }

// Unwrap returns the finding.
func (e UnclearMainError) Unwrap() error { return e.Finding }

// GoMainFix says how to name a provider's main package, in a way that works with and without a provider file.
func GoMainFix(name, example string) string {
	return fmt.Sprintf("name the controller's with go_main, such as `providers: {%s: {go_main: %s}}` in tilt-settings.yaml", name, example)
}

// findMain returns the main package's folder, even if go_main names a file, so that its other files are built too.
// With no main package at all it is the provider's own folder.
func (p Planner) findMain() (string, error) {
	record := p.Job.Inputs
	if p.Config.GoMain != "" {
		path := p.Resolver.Path(p.Config.GoMain, record)
		if strings.HasSuffix(path, ".go") {
			return filepath.Dir(path), nil
		}
		return path, nil
	}

	main, others := FindMain(p.Context, record)
	if len(others) == 0 {
		return cmp.Or(main, p.Context), nil
	}

	for i, folder := range others {
		others[i], _ = filepath.Rel(p.Context, folder) // Both paths are absolute.
	}
	listed, fix := "`"+strings.Join(others, "`, `")+"`", GoMainFix(p.Name, others[len(others)-1])
	if main != "" {
		p.Warn("the main package in "+main+" is built, though the controller could also be "+listed, fix)
		return main, nil
	}
	message := fmt.Sprintf("it is not clear which main package in %s is the controller: %s", p.Context, listed)
	return "", UnclearMainError{&finding.Finding{Message: message, Cure: fix}}
}
