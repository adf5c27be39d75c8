package embedded

import (
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
)

// logWriterName is the name under which this binary is run to write a program's log. Kubernetes' programs cannot
// rotate their own, and the cluster outlives the command that starts it, so each needs a process that does.
const logWriterName = "tilt-prepare-log-writer"

// init becomes the log writer before main can run, so that any binary that starts a cluster has one, a test's too.
func init() {
	if len(os.Args) != 2 || os.Args[0] != logWriterName {
		return
	}

	// The program would die of a broken pipe, so the writer ends only after it.
	signal.Ignore(syscall.SIGHUP, syscall.SIGINT, syscall.SIGTERM)
	copyLog(files.AppendLog(os.Args[1]), os.Stdin)
	os.Exit(0)
}

// copyLog copies a program's output until that ends.
func copyLog(log io.Writer, output io.Reader) {
	buffer := make([]byte, 64<<10)
	for {
		length, err := output.Read(buffer)
		_, _ = log.Write(buffer[:length]) // A full disk loses these lines, and must not end the program.
		if err != nil {
			return
		}
	}
}

// startLogWriter starts a new log, and returns the pipe that leads to it. The writer shares the program's lock, so
// the program counts as running until its last words are in the log.
func (p process) startLogWriter(lock *os.File) (*os.File, error) {
	binary, err := os.Executable()
	if err != nil {
		return nil, err
	}
	if err := os.RemoveAll(p.logFile()); err != nil {
		return nil, err
	}
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer reader.Close()

	// The log's path is relative, since the cluster's folder is renamed when its working directory is.
	cmd := &exec.Cmd{
		Path: binary, Args: []string{logWriterName, filepath.Base(p.logFile())}, Dir: p.dir,
		Env: []string{}, Stdin: reader, ExtraFiles: []*os.File{lock},
	}
	if err := startDetached(cmd); err != nil {
		writer.Close()
		return nil, errors.Wrapf(err, "starting the writer of %s", p.logFile())
	}
	return writer, nil
}
