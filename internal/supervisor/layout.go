package supervisor

import (
	"fmt"
	"slices"
	"strings"
)

// Where things are in the image. All else in it may be read-only.
const (
	ProgramFile = "tilt-supervisor"
	DelveFile   = "dlv"
	BinaryFile  = "manager"
	// LiveDir is an emptyDir.
	LiveDir = "/tilt-live"
	// IncomingPath is where Tilt puts a new binary. It cannot write over the running one.
	IncomingPath = LiveDir + "/incoming"
	// DebugPort is Delve's port in the pod.
	DebugPort = 30000

	currentPath  = LiveDir + "/" + BinaryFile
	debuggedPath = LiveDir + "/debugged"
	socketPath   = LiveDir + "/supervisor.sock"
)

// The commands that run in the container beside the supervisor.
var (
	// ReloadCommand runs the binary at IncomingPath, and fails if that crashes at its start.
	ReloadCommand = []string{"/" + ProgramFile, "reload"}
	// StartCommand runs the binary that the pod has, unless it is running well.
	StartCommand = []string{"/" + ProgramFile, "start"}
	// ReadyCommand is the readiness probe.
	ReadyCommand = []string{"/" + ProgramFile, "ready"}
	// StatusCommand prints a Status as JSON.
	StatusCommand = []string{"/" + ProgramFile, "status"}
	// RestartCommand starts the controller anew, with the binary that it has.
	RestartCommand = []string{"/" + ProgramFile, "restart"}
)

// LoadCommand returns the command that runs the binary on its standard input, whose BinaryID is id.
func LoadCommand(id string) []string { return []string{"/" + ProgramFile, "load", id} }

// Entrypoint is the image's own command, which starts the controller at once.
var Entrypoint = []string{"/" + ProgramFile, "serve", "--"}

// PodOptions say how the supervisor runs the controller in a pod.
type PodOptions struct {
	ReadyURL     string
	WebhookPort  int
	WebhookPaths []string
	// Debug runs it under Delve, and Continue lets it start before a debugger has attached.
	Debug, Continue bool
}

// Command returns the command of a container that this tool applies. The controller's arguments follow it.
func (o PodOptions) Command() []string {
	flags := []string{"--wait-for-tilt"}
	if o.ReadyURL != "" {
		flags = append(flags, "--ready-url="+o.ReadyURL)
	}
	if len(o.WebhookPaths) > 0 {
		flags = append(flags, fmt.Sprint("--webhook-port=", o.WebhookPort), "--webhook-paths="+strings.Join(o.WebhookPaths, " "))
	}
	if o.Debug {
		flags = append(flags, "--debug")
	}
	if o.Debug && !o.Continue {
		flags = append(flags, "--wait-for-debugger")
	}
	return slices.Insert(slices.Clone(Entrypoint), len(Entrypoint)-1, flags...)
}
