package files

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"github.com/pkg/errors"
)

// Lock waits until no other process holds the lock at path, and takes it. The system frees it if the holder is killed.
func Lock(ctx context.Context, path string) (unlock func(), err error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return nil, err
	}
	lock := flock.New(path)
	if _, err := lock.TryLockContext(ctx, 5*time.Millisecond); err != nil {
		return nil, errors.Wrapf(err, "locking %s", path)
	}
	return func() { _ = lock.Unlock() }, nil
}

// LockOrSay is Lock for a wait that may be long. If the lock is held, it first says what it waits for.
func LockOrSay(ctx context.Context, path string, log io.Writer, what string) (unlock func(), err error) {
	if IsLocked(path) {
		fmt.Fprintf(log, "Waiting for %s.\n", what)
	}
	return Lock(ctx, path)
}

// IsLocked reports whether a process holds the lock at path.
func IsLocked(path string) bool {
	// A shared lock does not look like a holder to another who only asks.
	lock := flock.New(path, flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, err := lock.TryRLock()
	return err == nil && !free
}
