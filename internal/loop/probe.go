package loop

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"syscall"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
)

// ReadyFile returns the file that holds the process ID of a resource's command while that is ready.
func (l Loop) ReadyFile(resource string) string { return l.current("ready", url.PathEscape(resource)) }

// readyPipe returns the named pipe that a resource's command holds open while it is ready.
func (l Loop) readyPipe(resource string) string { return l.current("pipes", url.PathEscape(resource)) }

// probeScript fails unless the process in the file $0 lives, and then reads a line from the pipe $1. It opens the pipe
// for writing for a moment, since opening it for reading would otherwise wait for a command that has just ended.
const probeScript = `exec 2>/dev/null
read -r pid <"$0" && kill -0 "$pid" || exit 1
[ -p "$1" ] || exit 0
exec 3<>"$1" 4<"$1" 3>&-
read -r line <&4`

// Probe returns the command by which Tilt learns whether a resource is ready.
//
// Tilt starts a probe each second, but only once the last has ended. A command that becomes ready puts one line into its
// pipe, so one probe succeeds. The next waits, and fails when the pipe is closed or the command is killed. So a resource
// that stays ready costs no process.
// See https://github.com/tilt-dev/tilt/blob/v0.36.3/vendor/github.com/tilt-dev/probe/pkg/probe/worker.go#L130
func (l Loop) Probe(resource string) []string {
	return []string{"sh", "-c", probeScript, l.ReadyFile(resource), l.readyPipe(resource)}
}

// tellProbe tells Tilt's probe whether the command is ready.
func (r *Reporter) tellProbe(isReady bool) {
	if !isReady {
		_ = os.Remove(r.loop.ReadyFile(r.resource)) // There may be none.
		_ = r.pipe.Close()                          // It may be nil.
		r.pipe = nil
		return
	}

	// Where the file system has no pipes, each probe goes by the file alone.
	if path := r.loop.readyPipe(r.resource); r.pipe == nil {
		_ = os.MkdirAll(filepath.Dir(path), 0o700)
		_ = syscall.Mkfifo(path, uint32(files.Private))
		r.pipe, _ = os.OpenFile(path, os.O_RDWR, 0)
		if r.pipe != nil {
			fmt.Fprintln(r.pipe)
		}
	}
	_ = files.Write(r.loop.ReadyFile(r.resource), fmt.Appendln(nil, os.Getpid()), files.Public)
}
