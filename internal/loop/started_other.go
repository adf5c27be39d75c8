//go:build !linux

package loop

import (
	"strconv"

	"github.com/shirou/gopsutil/v4/process"
)

// startOf returns the millisecond at which a process started, which macOS stores and never changes. It is "" for one
// that has ended.
func startOf(pid int) string {
	started, err := (&process.Process{Pid: int32(pid)}).CreateTime()

	// One that has ended keeps its time until its parent has waited for it, but it has no command line.
	if err != nil || len(commandLine(pid)) == 0 {
		return ""
	}
	return strconv.FormatInt(started, 10)
}
