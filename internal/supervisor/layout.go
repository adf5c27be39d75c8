package supervisor

import "slices"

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
)

// LoadCommand returns the command that runs the binary on its standard input, whose BinaryID is id.
func LoadCommand(id string) []string { return []string{"/" + ProgramFile, "load", id} }

// Entrypoint is the image's own command, which starts the controller at once.
var Entrypoint = []string{"/" + ProgramFile, "serve", "--"}

// PodCommand returns the command of a container that this tool applies. The controller's arguments follow it.
func PodCommand(readyURL string, debug, resume bool) []string {
	flags := []string{"--wait-for-tilt"}
	if readyURL != "" {
		flags = append(flags, "--ready-url="+readyURL)
	}
	if debug {
		flags = append(flags, "--debug")
	}
	if debug && !resume {
		flags = append(flags, "--wait-for-debugger")
	}
	return slices.Insert(slices.Clone(Entrypoint), len(Entrypoint)-1, flags...)
}
