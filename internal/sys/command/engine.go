package command

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
)

// Engine is "docker" or "podman".
type Engine string

// ChooseEngine returns the engine of the settings or, without one, the one that is installed.
func ChooseEngine(configured string) Engine {
	if configured != "" {
		return Engine(configured)
	}
	if _, err := exec.LookPath("podman"); err == nil && !hasDocker() {
		return "podman"
	}
	return "docker"
}

// hasDocker reports whether the docker on the PATH is Docker's own, and not podman under that name. Like kind, it goes
// by what `docker -v` prints. It asks only a script, which spares each load of the Tiltfile the start of Docker's CLI.
func hasDocker() bool {
	path, err := exec.LookPath("docker")
	if err != nil || filepath.Base(userfile.RealPath(path)) == "podman" {
		return false
	}
	var head [2]byte
	if file, err := os.Open(path); err == nil {
		_, _ = file.Read(head[:])
		_ = file.Close() // Nothing is lost if that fails.
	}
	if string(head[:]) != "#!" {
		return true
	}
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	version, _ := Engine("docker").Run(ctx, "-v") // An engine that fails tells nothing.
	return strings.HasPrefix(version, "Docker version")
}

// Run returns what one of the engine's commands prints.
func (e Engine) Run(ctx context.Context, args ...string) (string, error) {
	return New(append([]string{string(e)}, args...)...).Output(ctx)
}

// HidesContainers reports whether the engine runs in a virtual machine whose containers' addresses cannot be reached
// from a system such as "darwin". OrbStack routes them. An engine that does not answer hides nothing.
func (e Engine) HidesContainers(ctx context.Context, goos string) bool {
	if e == "podman" {
		return goos != "linux"
	}

	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	system, err := e.Run(ctx, "info", "--format", "{{.OperatingSystem}}")
	isOtherMachine := goos != "linux" && !strings.Contains(system, "OrbStack")
	isInMachine := strings.Contains(system, "Docker Desktop") || isOtherMachine
	return err == nil && isInMachine
}

// Publisher returns the running container that publishes a port of this machine, or "".
func (e Engine) Publisher(ctx context.Context, port int) string {
	output, _ := e.Run(ctx, "ps", "--format", "{{.Names}} {{.Ports}}") // An engine that fails tells nothing.
	for line := range strings.Lines(output) {
		if name, ports, _ := strings.Cut(line, " "); strings.Contains(ports, ":"+strconv.Itoa(port)+"->") {
			return name
		}
	}
	return ""
}

// PublishedPort returns the port of this machine that leads to a container's TCP port, or "".
func (e Engine) PublishedPort(ctx context.Context, container, port string) string {
	output, _ := e.Run(ctx, "port", container, port+"/tcp") // An engine that fails tells nothing.
	first, _, _ := strings.Cut(output, "\n")
	return first[strings.LastIndex(first, ":")+1:]
}
