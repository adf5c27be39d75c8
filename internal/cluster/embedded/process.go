package embedded

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/pkg/errors"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
)

// stopGrace is how long a program gets to end before it is killed. etcd loses nothing either way.
const stopGrace = 2 * time.Second

// process is one of the cluster's programs. It outlives the command that starts it, and holds a lock on the file
// with its ID for as long as it lives. So an ID that is left after a crash or a reboot is never taken for it.
type process struct {
	name, dir string
}

func (c *Cluster) process(name string) process { return process{name, c.Dir} }

func (p process) pidFile() string { return filepath.Join(p.dir, p.name+".pid") }
func (p process) logFile() string { return filepath.Join(p.dir, p.name+".log") }

// startedFile holds the program's ID with its start time.
func (p process) startedFile() string { return filepath.Join(p.dir, p.name+".started") }

func (p process) running() bool { return files.IsLocked(p.pidFile()) }

// hasCrashed reports whether the program was started, and has ended without being stopped.
func (p process) hasCrashed() bool {
	_, err := os.Stat(p.pidFile())
	return err == nil && !p.running()
}

// endError says that the program has ended, with its last words.
func (p process) endError() error {
	data := files.ReadOrEmpty(p.logFile())
	tail := strings.TrimSpace(string(data[max(0, len(data)-1500):]))
	return errors.Errorf("%s has ended. Its log, %s, ends with:\n%s", p.name, p.logFile(), tail)
}

func (p process) start(program string, flags []string) error {
	pidFile, err := os.OpenFile(p.pidFile(), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, files.Private)
	if err != nil {
		return err
	}
	defer pidFile.Close()
	if err := syscall.Flock(int(pidFile.Fd()), syscall.LOCK_EX); err != nil {
		return err
	}
	log, err := p.startLogWriter(pidFile)
	if err != nil {
		return err
	}
	defer log.Close()

	// The shell writes its own ID before it becomes the program, so no kill of this process can lose it.
	cmd := exec.Command("/bin/sh", append([]string{"-c", `echo $$ >&3 && exec "$0" "$@"`, program}, flags...)...)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = p.dir, log, log, []*os.File{pidFile}
	// etcd refuses to start if one of the user's ETCD_ variables repeats a flag.
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + p.dir, etcdOnAnyArch}
	if err := startDetached(cmd); err != nil {
		return err
	}
	return files.WriteJSON(p.startedFile(), loop.ProcessOf(cmd.Process.Pid), files.Private)
}

// startDetached starts a command in a session of its own. It gets no Ctrl-C there, and so runs until Tilt has stopped.
func startDetached(cmd *exec.Cmd) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return err
	}
	go func() { _ = cmd.Wait() }() // The lock tells of its end.
	return nil
}

// signal sends a signal to the program, unless its ID is now another process's. That can be so while the lock is held:
// by a wrapper's child, or by the program in another container.
func (p process) signal(signal syscall.Signal) {
	text := files.ReadOrEmpty(p.pidFile())
	pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil || pid <= 1 {
		return // The shell has not written it yet.
	}

	if p.hasID(pid) {
		_ = syscall.Kill(pid, signal) // It may just have ended.
	}
}

// hasID reports whether the process that has an ID now is the program.
func (p process) hasID(pid int) bool {
	var started loop.Process
	if files.ReadJSON(p.startedFile(), &started) && started.PID == pid {
		return started.Alive()
	}

	// An earlier release has stored no start time, and nor has a start that was killed.
	return loop.ProcessOf(pid).RunsIn(workdir.Dir(p.dir))
}

func (p process) stop() error {
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		if !p.running() {
			break
		}
		p.signal(signal)
		hasEnded := func(context.Context) (bool, error) { return !p.running(), nil }
		_ = wait.PollUntilContextTimeout(context.Background(), 10*time.Millisecond, stopGrace, true, hasEnded) // It is checked below.
	}
	if p.running() {
		return errors.Errorf("%s does not end; end the processes that have %s open, which may be in another container",
			p.name, p.pidFile())
	}
	if err := os.RemoveAll(p.startedFile()); err != nil {
		return err
	}
	return os.RemoveAll(p.pidFile())
}
