package supervisor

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

	currentPath = LiveDir + "/" + BinaryFile
	socketPath  = LiveDir + "/supervisor.sock"
	readyPath   = LiveDir + "/ready"
)

// CrashLoopMessage is in the pod's log once the controller has ended several times without becoming ready.
const CrashLoopMessage = "tilt-supervisor: the controller keeps crashing at its start"

// The commands that run in the container beside the supervisor.
var (
	ReloadCommand = []string{"/" + ProgramFile, "reload"}
	ReadyCommand  = []string{"/" + ProgramFile, "ready"}
)

// PodCommand returns the container's command. The controller's arguments follow it.
func PodCommand(readyURL string, debug, resume bool) []string {
	command := []string{"/" + ProgramFile, "serve"}
	if readyURL != "" {
		command = append(command, "--ready-url="+readyURL)
	}
	if debug {
		command = append(command, "--debug")
	}
	if debug && !resume {
		command = append(command, "--wait-for-debugger")
	}
	return append(command, "--")
}
