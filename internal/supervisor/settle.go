package supervisor

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"time"
)

const (
	// settleTime is how long a controller with no readiness check must run to count as ready.
	settleTime = 300 * time.Millisecond
	// settlePatience is how long it must run if it never comes to rest.
	settlePatience = 10 * time.Second
)

// settles reports whether a controller that cannot be asked has got through its start: it has run for a moment, and
// now waits for something. Time alone does not tell, since on a busy machine it may not have reached its first line.
func (p *Process) settles() bool {
	pid := p.pid()
	p.mu.Lock()
	defer p.mu.Unlock()

	if ran := time.Since(p.runsSince); !p.hasSettled && pid != 0 && ran > settleTime {
		p.hasSettled = ran > settlePatience || isAtRest(pid)
	}
	return p.hasSettled
}

// isAtRest reports whether all threads of a process sleep. Only Linux tells, and elsewhere they are taken to.
func isAtRest(pid int) bool {
	if runtime.GOOS != "linux" {
		return true
	}

	// Each thread is read twice, since work that passes from one to another can slip through a single round.
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/stat", pid))
	for _, thread := range append(threads, threads...) {
		if !hasState(thread, "S") {
			return false
		}
	}
	return len(threads) > 0
}

// isSuspended reports whether a signal has stopped a process. Only Linux tells.
func isSuspended(pid int) bool { return hasState(fmt.Sprintf("/proc/%d/stat", pid), "T") }

// hasState reports whether a stat file of Linux gives a state. That follows the program's name, which is in parentheses.
func hasState(statFile, state string) bool {
	stat, _ := os.ReadFile(statFile) // What has ended has no state.
	return bytes.HasPrefix(stat[bytes.LastIndexByte(stat, ')')+1:], []byte(" "+state))
}
