package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// enterVerb makes this program the first process of a container.
const enterVerb = "enter"

// spec says how to run a container.
type spec struct {
	Root, Dir, Hostname string
	Args, Env           []string
	User, Group         int64
	ReadOnly            bool
	Mounts              []bindMount
}

type bindMount struct {
	From, To string
	ReadOnly bool
}

// container is a running container.
type container struct {
	spec  spec
	cmd   *exec.Cmd
	ended chan struct{}
}

func startContainer(s spec, network sandbox, log io.Writer) (*container, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	encoded, err := json.Marshal(s)
	if err != nil {
		return nil, err
	}
	cmd := exec.Command("nsenter", "--net="+network.path(), self, enterVerb, string(encoded))
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNS | syscall.CLONE_NEWPID | syscall.CLONE_NEWUTS}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	c := &container{spec: s, cmd: cmd, ended: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // ProcessState tells more.
		close(c.ended)
	}()
	return c, nil
}

// enter runs in the container's new namespaces. It makes the mounts, gives up root, and becomes the command.
func enter(encoded string) error {
	var s spec
	if err := json.Unmarshal([]byte(encoded), &s); err != nil {
		return err
	}
	proc := filepath.Join(s.Root, "proc")
	err := errors.Join(
		syscall.Mount("", "/", "", syscall.MS_REC|syscall.MS_PRIVATE, ""),
		syscall.Mount(s.Root, s.Root, "", syscall.MS_BIND, ""),
		os.MkdirAll(proc, 0o755),
		syscall.Mount("proc", proc, "proc", 0, ""))
	for _, mount := range append(s.Mounts, bindMount{From: "/dev", To: "/dev", ReadOnly: true}) {
		target := filepath.Join(s.Root, mount.To)
		err = errors.Join(err, os.MkdirAll(target, 0o755), syscall.Mount(mount.From, target, "", syscall.MS_BIND, ""),
			remount(target, mount.ReadOnly))
	}
	err = errors.Join(err, remount(s.Root, s.ReadOnly),
		syscall.Sethostname([]byte(s.Hostname)), syscall.Chroot(s.Root), os.Chdir(s.Dir),
		syscall.Setgroups(nil), syscall.Setgid(int(s.Group)), syscall.Setuid(int(s.User)))
	if err != nil {
		return err
	}
	return syscall.Exec(s.Args[0], s.Args, s.Env)
}

func remount(target string, readOnly bool) error {
	if !readOnly {
		return nil
	}
	return syscall.Mount("", target, "", syscall.MS_BIND|syscall.MS_REMOUNT|syscall.MS_RDONLY, "")
}

// stop signals the first process, and kills it after the grace period. The kernel then ends the others.
func (c *container) stop(signal syscall.Signal, grace time.Duration) {
	_ = c.cmd.Process.Signal(signal)
	defer time.AfterFunc(grace, func() { _ = c.cmd.Process.Kill() }).Stop()
	<-c.ended
}

// command returns a command that runs in the container, as its user.
func (c *container) command(ctx context.Context, args []string) (*exec.Cmd, error) {
	pid := c.cmd.Process.Pid
	// Until enter has become the container's command, nsenter would find this machine's root.
	for first, _ := os.Executable(); ; time.Sleep(10 * time.Millisecond) {
		current, err := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid))
		if err != nil {
			return nil, err
		}
		if current != first && filepath.Base(current) != "nsenter" {
			break
		}
	}
	cmd := exec.CommandContext(ctx, "nsenter", slices.Concat([]string{
		fmt.Sprint("--target=", pid), "--mount", "--pid", "--net", "--uts", "--root", "--wd",
		fmt.Sprint("--setuid=", c.spec.User), fmt.Sprint("--setgid=", c.spec.Group), "--",
	}, args)...)
	cmd.Env, cmd.WaitDelay = c.spec.Env, time.Second
	return cmd, nil
}

func (c *container) probe(ctx context.Context, probe *corev1.Probe) error {
	if probe.Exec == nil {
		return errors.New("this node knows only exec probes")
	}
	ctx, cancel := context.WithTimeout(ctx, time.Duration(probe.TimeoutSeconds)*time.Second)
	defer cancel()
	cmd, err := c.command(ctx, probe.Exec.Command)
	if err != nil {
		return err
	}
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s(%w)", output, err)
	}
	return nil
}
