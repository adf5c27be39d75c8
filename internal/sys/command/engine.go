package command

import (
	"context"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"time"
)

// Engine is "docker" or "podman".
type Engine string

// KindProviderVariable is the variable by which kind's own CLI is told its engine.
const KindProviderVariable = "KIND_EXPERIMENTAL_PROVIDER"

// ChooseEngine returns the engine of the settings, or else that of kind's variable. Without either it is Docker, unless
// podman is installed and `docker` is missing or leads to podman.
func ChooseEngine(configured string) Engine {
	if configured != "" {
		return Engine(configured)
	}
	if named := os.Getenv(KindProviderVariable); named == "docker" || named == "podman" {
		return Engine(named)
	}
	if _, err := exec.LookPath("podman"); err != nil {
		return "docker"
	}

	docker, err := exec.LookPath("docker")
	if err != nil {
		return "podman"
	}
	isPodman, _ := answers.LoadOrStore(docker, sync.OnceValue(func() bool { return Engine("docker").IsPodman(context.Background()) }))
	if isPodman.(func() bool)() {
		return "podman"
	}
	return "docker"
}

// answers holds, for the path of a docker, a function that asks once whether it leads to podman.
var answers sync.Map

// IsPodman reports whether the engine is podman, also if that is reached through Docker's CLI or under its name.
func (e Engine) IsPodman(ctx context.Context) bool {
	if e == "podman" {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	version, _ := e.Run(ctx, "version") // An engine that fails tells nothing.
	return strings.Contains(strings.ToLower(version), "podman")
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
