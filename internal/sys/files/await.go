package files

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fsnotify/fsnotify"
)

// unwatchedPause is the time between two looks at a folder that is missing, or that the system refuses to watch.
const unwatchedPause = 50 * time.Millisecond

// watchedPause is that time for a folder that is watched. No event tells that a folder above it was replaced.
var watchedPause = 10 * time.Second

// folderWatcher tells of a change in any of the folders that it has been given.
type folderWatcher struct {
	// system is nil if the system has refused one.
	system *fsnotify.Watcher
	// next is closed at the next change.
	next atomic.Pointer[chan struct{}]
}

// sharedWatcher returns the one watcher of this process. Linux allows a user only 128, and Tilt needs many of them.
var sharedWatcher = sync.OnceValue(func() *folderWatcher {
	w := &folderWatcher{}
	w.next.Store(new(make(chan struct{})))
	if system, err := fsnotify.NewWatcher(); err == nil {
		w.system = system
		go w.listen()
	}
	return w
})

func (w *folderWatcher) listen() {
	for {
		// An error may stand for events that were lost.
		select {
		case <-w.system.Events:
		case <-w.system.Errors:
		}
		close(*w.next.Swap(new(make(chan struct{}))))
	}
}

// Await calls isDone at once and whenever a folder's files may have changed, until that reports true or the context
// ends. The folder may be deleted and made again meanwhile. It should be small, since macOS opens each of its files.
func Await(ctx context.Context, folder string, isDone func() bool) {
	for w := sharedWatcher(); ctx.Err() == nil; {
		// A watch goes with its folder, so it is added before each look.
		changed, pause := *w.next.Load(), unwatchedPause
		if w.system != nil && w.system.Add(folder) == nil {
			pause = watchedPause
		}
		if isDone() {
			return
		}

		select {
		case <-ctx.Done():
		case <-changed:
		case <-time.After(pause):
		}
	}
}
