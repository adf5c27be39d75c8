package files

import (
	"context"
	"fmt"
	"io/fs"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fsnotify/fsnotify"
	"github.com/pkg/errors"
)

// resyncEvery is the longest time between two looks at a folder. No event tells that it has been made again.
var resyncEvery = 10 * time.Second

// WatchError says that the system refuses to watch files.
type WatchError struct{ cause error }

func (e WatchError) Error() string {
	return fmt.Sprintf("files cannot be watched (%v); end other programs that watch files, or on Linux raise "+
		"fs.inotify.max_user_instances and fs.inotify.max_user_watches with sysctl", e.cause)
}

// folderWatcher tells of a change in any of the folders that it has been given.
type folderWatcher struct {
	system *fsnotify.Watcher
	// next is closed at the next change.
	next atomic.Pointer[chan struct{}]
}

// sharedWatcher returns the one watcher of this process. Linux allows a user only 128, and Tilt needs many of them.
var sharedWatcher = sync.OnceValues(func() (*folderWatcher, error) {
	system, err := fsnotify.NewWatcher()
	if err != nil {
		return nil, err
	}
	w := &folderWatcher{system: system}
	w.next.Store(new(make(chan struct{})))
	go w.listen()
	return w, nil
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
// ends. It fails only with a WatchError. The folder should be small, since macOS opens each of its files.
func Await(ctx context.Context, folder string, isDone func() bool) error {
	w, err := sharedWatcher()
	if err != nil {
		return WatchError{err}
	}

	for ctx.Err() == nil {
		// A watch goes with its folder, so it is added before each look.
		changed := *w.next.Load()
		if err := w.system.Add(folder); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return WatchError{err}
		}
		if isDone() {
			return nil
		}

		select {
		case <-ctx.Done():
		case <-changed:
		case <-time.After(resyncEvery):
		}
	}
	return nil
}
