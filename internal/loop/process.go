package loop

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/pkg/errors"
	"github.com/shirou/gopsutil/v4/process"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/digest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
)

// Process is a process of this machine. Its start time tells it from a later one with the same ID.
type Process struct {
	PID int `json:"pid"`
	// Started says when it started, in a form that is only good for comparing. It is "" if it had ended by then.
	Started string `json:"started,omitempty"`
	// Command is a digest of the command line, which an earlier release stored in place of Started.
	Command string `json:"command,omitempty"`
}

func commandLine(pid int) []string {
	args, _ := (&process.Process{Pid: int32(pid)}).CmdlineSlice() // One that has ended has none.
	return args
}

// ProcessOf returns the process that has an ID now.
func ProcessOf(pid int) Process { return Process{PID: pid, Started: startOf(pid)} }

// Is reports whether two processes are the same.
func (p Process) Is(other Process) bool { return p.PID == other.PID && p.Started == other.Started }

// Alive reports whether the process still runs.
func (p Process) Alive() bool { return p.Started != "" && p.Is(ProcessOf(p.PID)) }

// withStartTime completes a process that an earlier release has stored, if it still runs. Each folder's loop has the
// same command line, so the process must also run in the loop's folder.
func (p Process) withStartTime(dir workdir.Dir) Process {
	if p.Started != "" || p.Command == "" || p.Command != digest.Of(commandLine(p.PID)) {
		return p
	}
	if p.RunsIn(dir) {
		p.Started = startOf(p.PID)
	}
	return p
}

// RunsIn reports whether the process's working directory is the folder that has a path now.
func (p Process) RunsIn(dir workdir.Dir) bool {
	cwd, err := (&process.Process{Pid: int32(p.PID)}).Cwd()
	return err == nil && isSameFolder(workdir.Dir(cwd), dir)
}

// IsSuspended reports whether the process is stopped, as by Ctrl-Z.
func (p Process) IsSuspended() bool {
	states, _ := (&process.Process{Pid: int32(p.PID)}).Status() // One that has ended has none.
	return slices.Contains(states, process.Stop) && p.Alive()
}

// suspendedAfter is the time between two looks at whether a process that should end is suspended.
const suspendedAfter = time.Second

// End asks the process to end, if it still runs, and waits until it has. what names it.
func (p Process) End(ctx context.Context, what string) error {
	what = fmt.Sprintf("%s (process %d) to end", what, p.PID)
	defer files.MentionWait(ctx, func() string { return what }).Stop()
	p.signal(syscall.SIGTERM)
	p.resume()

	// A job in the background is suspended again as soon as it touches the terminal, and then it can only be killed.
	looked := time.Now()
	hasEnded := func(context.Context) (bool, error) {
		if time.Since(looked) > suspendedAfter {
			looked = time.Now()
			if p.IsSuspended() {
				p.signal(syscall.SIGKILL)
			}
		}
		return !p.Alive(), nil
	}
	return errors.Wrap(wait.PollUntilContextCancel(ctx, 10*time.Millisecond, true, hasEnded), "waiting for "+what)
}

func (p Process) signal(signal syscall.Signal) {
	if p.Alive() {
		_ = syscall.Kill(p.PID, signal) // It may just have ended.
	}
}

// resume continues the process with its whole job, since Ctrl-Z suspends `up` and its Tilt together.
func (p Process) resume() {
	group, err := syscall.Getpgid(p.PID)
	if err == nil && group > 1 && p.Alive() {
		_ = syscall.Kill(-group, syscall.SIGCONT) // It may just have ended.
	}
}

// descendsFrom reports whether another process started this one, perhaps by way of a wrapper script.
func (p Process) descendsFrom(ancestor Process) bool {
	for pid := int32(p.PID); pid > 0; pid, _ = (&process.Process{Pid: pid}).Ppid() {
		if int(pid) == ancestor.PID {
			return true
		}
	}
	return false
}

// HasStartedThisProcess reports whether this process descends from the other.
func (p Process) HasStartedThisProcess() bool {
	return Process{PID: os.Getppid()}.descendsFrom(p)
}

// DefaultTiltPort is the port of Tilt's page unless it is told another.
const DefaultTiltPort = 10350

// Tilt is a running Tilt, and the way to reach it.
type Tilt struct {
	Process
	Host string `json:"host"`
	Port int    `json:"port"`
	// APIConfig is the kubeconfig that Tilt keeps for its own API.
	APIConfig string `json:"api_config"`
}

// NewTilt describes the Tilt that has, or will have, some arguments and this process's environment. Its Port is -1 if
// neither names one.
func NewTilt(args []string) Tilt {
	port, err := strconv.Atoi(os.Getenv("TILT_PORT"))
	if err != nil {
		port = -1
	}

	var t Tilt
	flags := pflag.NewFlagSet("tilt", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.ParseErrorsAllowlist.UnknownFlags = true
	flags.IntVar(&t.Port, "port", port, "")
	flags.StringVar(&t.Host, "host", cmp.Or(os.Getenv("TILT_HOST"), "localhost"), "")
	_ = flags.Parse(args) // Tilt reports a wrong one.

	// Tilt looks for its folder in this order.
	// See https://github.com/tilt-dev/tilt/blob/v0.36.3/vendor/github.com/tilt-dev/wmclient/pkg/dirs/dirs.go#L13
	home, _ := os.UserHomeDir()
	folder := filepath.Join(home, ".windmill")
	if _, err := os.Stat(folder); err != nil {
		folder = filepath.Join(home, ".tilt-dev")
	}
	folder = cmp.Or(os.Getenv("TILT_DEV_DIR"), os.Getenv("WINDMILL_DIR"), folder)
	t.APIConfig, _ = filepath.Abs(cmp.Or(os.Getenv("TILT_CONFIG"), filepath.Join(folder, "config")))
	return t
}

// TiltOf returns the Tilt that has a process ID, and has started this process.
func TiltOf(pid int) Tilt {
	t := NewTilt(commandLine(pid))
	t.Process = ProcessOf(pid)
	return t
}

// URL returns the address of Tilt's page, or "" if it has none.
func (t Tilt) URL() string {
	if t.Port <= 0 {
		return ""
	}
	return "http://" + net.JoinHostPort(t.Host, strconv.Itoa(t.Port)) + "/"
}

// APIContext returns the name of this Tilt in APIConfig.
func (t Tilt) APIContext() string {
	if t.Port == DefaultTiltPort {
		return "tilt-default"
	}
	return fmt.Sprint("tilt-", t.Port)
}
