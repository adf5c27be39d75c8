// Package engine asks docker or podman about containers and networks.
package engine

import (
	"context"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/command"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
)

// Engine is "docker" or "podman".
type Engine string

// Choose returns the engine of the settings or, without one, the one that is installed. It runs nothing.
func Choose(configured string) Engine {
	if configured != "" {
		return Engine(configured)
	}
	docker, dockerErr := exec.LookPath("docker")
	if _, err := exec.LookPath("podman"); err == nil && (dockerErr != nil || filepath.Base(userfile.RealPath(docker)) == "podman") {
		return "podman"
	}
	return "docker"
}

// Run returns what one of the engine's commands prints.
func (e Engine) Run(ctx context.Context, args ...string) (string, error) {
	return command.New(append([]string{string(e)}, args...)...).Output(ctx)
}

// Publisher returns the running container that publishes a port of this machine, or "".
func (e Engine) Publisher(ctx context.Context, port int) string {
	output, _ := e.Run(ctx, "ps", "--format", "{{.Names}} {{.Ports}}")
	for line := range strings.Lines(output) {
		if name, ports, _ := strings.Cut(line, " "); strings.Contains(ports, ":"+strconv.Itoa(port)+"->") {
			return name
		}
	}
	return ""
}

// PublishedPort returns the port of this machine that leads to a container's TCP port, or "".
func (e Engine) PublishedPort(ctx context.Context, container, port string) string {
	output, _ := e.Run(ctx, "port", container, port+"/tcp")
	first, _, _ := strings.Cut(output, "\n")
	return first[strings.LastIndex(first, ":")+1:]
}
