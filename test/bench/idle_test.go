//go:build bench

package bench

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/test/internal/harness"
)

const (
	// idleAfter is the time in which a loop's programs finish their start.
	idleAfter = 15 * time.Second
	// idleWindow holds a whole number of rounds of each of the loop's timers.
	idleWindow = 30 * time.Second
)

// BenchmarkIdle measures a loop of one provider and a loop of ten, which run side by side while nothing happens.
func BenchmarkIdle(b *testing.B) {
	harness.Need(b, "dlv")
	for _, debug := range []bool{false, true} {
		b.Run(fmt.Sprint("debugger=", debug), func(b *testing.B) {
			small, large := startIdleLoop(b, 1, debug), startIdleLoop(b, 10, debug)
			one, ten := upProcess(b, small), upProcess(b, large)
			time.Sleep(idleAfter)
			oneBefore, tenBefore := cpuByKind(one), cpuByKind(ten)
			time.Sleep(idleWindow)
			printIdle(cpuByKind(one).since(oneBefore), cpuByKind(ten).since(tenBefore))
			fmt.Printf("status takes %s of CPU for one provider, and %s for ten\n", statusCPU(b, small), statusCPU(b, large))
		})
	}
}

// startIdleLoop starts a loop of tiny providers, and returns once all are ready.
func startIdleLoop(b *testing.B, providers int, debug bool) *harness.Project {
	program := fixture.Read(b, filepath.Join(harness.Checkout(), "test/e2e/testdata/tiny/main.go"))
	var names, archives, ports []string
	for i := range providers {
		name := fmt.Sprint("other-", i)
		names = append(names, name)
		archives = append(archives, fixture.Provider(name), fmt.Sprintf("-- %s/go.mod --\nmodule tiny\n\ngo 1.22\n-- %[1]s/main.go --\n%s", name, program))
		if debug {
			ports = append(ports, fmt.Sprintf("%s: {port: %d}", name, harness.FreePort()))
		}
	}

	settings := fixture.Settings("management_cluster: embedded\ndebug: {"+strings.Join(ports, ", ")+"}", names...)
	p := harness.New(b, append(archives, settings)...).WithOwnCluster()
	p.Detach()
	b.Cleanup(func() { p.Settles("ready") })
	return p
}

// statusCPU returns the median CPU time of `status` on a loop that is ready.
func statusCPU(b *testing.B, p *harness.Project) time.Duration {
	var times []time.Duration
	for range 9 {
		status := p.Exec("tilt-prepare", "status")
		fixture.Check(b, status.Run())
		times = append(times, status.ProcessState.UserTime()+status.ProcessState.SystemTime())
	}
	return median(times).Round(time.Millisecond)
}

// upProcess returns the process ID of a project's `up`.
func upProcess(b *testing.B, p *harness.Project) int {
	b.Setenv("XDG_STATE_HOME", p.Run("printenv", "XDG_STATE_HOME"))
	return loop.Of(workdir.Dir(p.Run("pwd", "-P"))).Record().Up.PID
}

// usage is CPU time by the kind of process.
type usage map[string]time.Duration

func (u usage) since(before usage) usage {
	for kind := range u {
		u[kind] -= before[kind]
	}
	return u
}

// cpuByKind returns the CPU time so far of a process and of all its descendants, with those that have ended.
func cpuByKind(pid int) usage {
	read := func(path string) string {
		data, _ := os.ReadFile(path) // A process that has just ended counts for its parent.
		return string(data)
	}

	total := usage{}
	for queue := []string{strconv.Itoa(pid)}; len(queue) > 0; queue = queue[1:] {
		folder := "/proc/" + queue[0]
		stat := read(folder + "/stat")
		fields := strings.Fields(stat[strings.LastIndex(stat, ")")+1:])
		args := strings.Split(read(folder+"/cmdline"), "\x00")
		if len(fields) == 0 || len(args) < 2 {
			continue
		}

		kind := filepath.Base(args[0])
		if i := slices.IndexFunc(args, func(arg string) bool { return arg == "up" || arg == "run" || arg == "watch" }); kind == "tilt-prepare" && i > 0 {
			kind += " " + args[i]
		}

		// These are the user's and the system's time, of the process and then of its ended children, in hundredths.
		for i, of := range []string{kind, kind, kind + ", ended children", kind + ", ended children"} {
			ticks, _ := strconv.Atoi(fields[11+i])
			total[of] += time.Duration(ticks) * 10 * time.Millisecond
		}

		threads, _ := filepath.Glob(folder + "/task/*/children")
		for _, children := range threads {
			queue = append(queue, strings.Fields(read(children))...)
		}
	}
	return total
}

func printIdle(one, ten usage) {
	row := func(kind string, one, ten time.Duration) {
		fmt.Printf("%-32s %11.2f%% %12.2f%%\n", kind, 100*one.Seconds()/idleWindow.Seconds(), 100*ten.Seconds()/idleWindow.Seconds())
	}

	fmt.Printf("\n%-32s %12s %13s\n", "share of a core, idle", "one provider", "ten providers")
	var allOfOne, allOfTen time.Duration
	for _, kind := range slices.Sorted(maps.Keys(ten)) {
		if one[kind]+ten[kind] > 0 {
			row(kind, one[kind], ten[kind])
		}
		allOfOne, allOfTen = allOfOne+one[kind], allOfTen+ten[kind]
	}
	row("all", allOfOne, allOfTen)
	fmt.Printf("ten providers use %.2f times the CPU of one\n", float64(allOfTen)/float64(allOfOne))
}
