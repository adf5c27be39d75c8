package loop

import (
	"fmt"
	"os"
	"strings"
)

// startOf returns the boot, and the clock tick since then, at which a process started. It is "" for one that has ended.
//
// gopsutil's CreateTime will not do. It adds the time of the boot, which moves whenever the clock is set, and in a
// container from one call to the next: https://github.com/shirou/gopsutil/blob/v4.26.10/internal/common/common_linux.go#L48
func startOf(pid int) string {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return ""
	}

	// These are the third and the 22nd field of proc_pid_stat(5). The second, in parentheses, may hold any character.
	const state, startTime = 0, 19
	fields := strings.Fields(string(stat[strings.LastIndex(string(stat), ")")+1:]))
	if len(fields) <= startTime || fields[state] == "Z" {
		return ""
	}

	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id") // Where a sandbox hides it, the tick alone counts.
	return strings.TrimSpace(string(boot)) + "/" + fields[startTime]
}
