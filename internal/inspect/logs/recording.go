package logs

import (
	"bufio"
	"errors"
	"os"
	"sync"
	"time"

	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
)

// copyEvery is the pause between two copies of a stored log's new lines. No controller fills two files in that time.
const copyEvery = 100 * time.Millisecond

// Recording copies logs as they grow, since the loop and the cluster keep only their ends.
type Recording struct {
	dir     string
	stop    chan struct{}
	copiers sync.WaitGroup

	mu      sync.Mutex
	streams map[string]*Stream
	err     error
}

// Record starts to copy the stored log of each controller of a loop, also of those that start later. The copies take
// room in a folder, but have no names there, and so go with this process.
func Record(l loop.Loop, dir string) *Recording {
	r := &Recording{dir: dir, stop: make(chan struct{}), streams: map[string]*Stream{}}
	isRecorded := map[string]bool{}
	addNew := func() {
		for _, provider := range l.LoggedProviders() {
			if !isRecorded[provider] {
				isRecorded[provider] = true
				r.add(provider, files.OpenLog(l.ControllerLog(provider)), copyEvery)
			}
		}
	}
	r.copiers.Go(func() { r.untilStopped(copyEvery, addNew) })
	return r
}

// AddPods copies a stream of pods' logs too, and takes it over.
func (r *Recording) AddPods(pods *Stream) {
	for _, each := range pods.sources {
		r.add(each.provider, each.lines, podPause)
	}
}

// add copies one log into a file of its own.
func (r *Recording) add(provider string, original lines, pause time.Duration) {
	file, err := os.CreateTemp(r.dir, ".recording")
	if err != nil {
		original.Close()
		r.fail(err)
		return
	}
	copied := &source{provider: provider, lines: files.OpenLog(file.Name())}
	r.fail(os.Remove(file.Name()))

	r.mu.Lock()
	defer r.mu.Unlock()
	if r.streams[provider] == nil {
		r.streams[provider] = &Stream{}
	}
	r.streams[provider].sources = append(r.streams[provider].sources, copied)

	r.copiers.Go(func() {
		defer original.Close()
		buffer := bufio.NewWriter(file)
		r.untilStopped(pause, func() {
			for line, found := original.Line(); found; line, found = original.Line() {
				_, _ = buffer.WriteString(line + "\n") // Flush returns its error.
			}
		})
		r.fail(errors.Join(buffer.Flush(), file.Close()))
	})
}

// untilStopped calls a function with pauses between, and once more after the recording is stopped.
func (r *Recording) untilStopped(pause time.Duration, call func()) {
	for isLast := false; !isLast; {
		call()
		select {
		case <-r.stop:
			isLast = true
		default:
		}
		time.Sleep(pause)
	}
	call()
}

func (r *Recording) fail(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.err = errors.Join(r.err, err)
}

// Stop copies the last lines, and returns a stream for each provider that has a log. The caller closes them.
func (r *Recording) Stop() (map[string]*Stream, error) {
	close(r.stop)
	r.copiers.Wait()
	return r.streams, r.err
}
