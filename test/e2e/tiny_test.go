//go:build e2e

package e2e

import (
	_ "embed"
	"fmt"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

//go:embed testdata/tiny/main.go
var tinyMain string

// tiny returns a provider whose controller has a real one's flags and servers, and compiles in a second.
func tiny(name string) string {
	return fixture.Provider(name) + fmt.Sprintf("-- %s/go.mod --\nmodule tiny\n\ngo 1.22\n-- %[1]s/main.go --\n%s", name, tinyMain)
}
