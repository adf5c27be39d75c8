package supervisor

import (
	"fmt"
	"io"
	"os/exec"
	"syscall"
)

// watchdogScript waits for the end of its input. It then runs its arguments, followed by the words of the last line.
const watchdogScript = `words=
while read -r line; do words=$line; done
[ "$words" = off ] || exec "$@" $words`

// Watchdog runs a command when this process ends, even if it is killed. It is a shell that waits on a pipe, since macOS
// has no parent-death signal.
type Watchdog struct {
	input io.WriteCloser
	ended chan struct{}
}

// StartWatchdog starts one for a command. Without a shell it does nothing.
func StartWatchdog(args ...string) *Watchdog {
	cmd := exec.Command("/bin/sh", append([]string{"-c", watchdogScript, "watchdog"}, args...)...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	input, _ := cmd.StdinPipe() // It fails only on a command that has started or has its input.
	w := &Watchdog{input: input, ended: make(chan struct{})}

	_ = cmd.Start() // Wait then returns at once.
	go func() {
		defer close(w.ended)
		_ = cmd.Wait() // What its command finds already ended is no failure.
	}()
	return w
}

// Fire runs the command now.
func (w *Watchdog) Fire() {
	_ = w.input.Close() // The shell may have ended.
}

// CallOff ends the watchdog without running the command.
func (w *Watchdog) CallOff() {
	fmt.Fprintln(w.input, "off")
	w.Fire()
	<-w.ended
}

// startGroupWatchdog starts a watchdog that kills the process groups of guardGroups.
func startGroupWatchdog() *Watchdog {
	return StartWatchdog("/bin/sh", "-c", `kill -s KILL -- "$@"`, "kill")
}

// guardGroups replaces the groups that a watchdog kills. The ID of an earlier one may by then be another program's.
func guardGroups(w *Watchdog, leaders ...int) {
	var line string
	for _, leader := range leaders {
		line += fmt.Sprintf(" -%d", leader)
	}
	fmt.Fprintln(w.input, line)
}
