package build

import (
	"context"
	"io/fs"

	"github.com/tilt-prepare/tilt-prepare/internal/supervisor"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/digest"
)

const supervisorMain = `package main

import (
	"os"

	"helper/supervisor"
)

func main() { os.Exit(supervisor.Main(os.Args[1:])) }
`

// Supervisor returns the path of the supervisor's program for a platform.
func Supervisor(ctx context.Context, platform Platform) (string, error) {
	source := map[string][]byte{"main.go": []byte(supervisorMain)}
	names, _ := fs.Glob(supervisor.Source, "*.go") // Only a malformed pattern fails.
	for _, name := range names {
		source["supervisor/"+name], _ = supervisor.Source.ReadFile(name) // Embedded files can always be read.
	}
	return Tool{
		Name: "supervisor-" + digest.Of(source)[:12], Platform: platform, Source: source,
		Steps: [][]string{{"go", "build", "-ldflags=-s -w", "-o", "program", "."}},
	}.Build(ctx)
}
