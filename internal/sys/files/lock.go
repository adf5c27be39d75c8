package files

import (
	"context"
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

// IsLocked reports whether a process holds the lock at path.
func IsLocked(path string) bool {
	lock := flock.New(path)
	defer lock.Close()
	free, err := lock.TryLock()
	return err == nil && !free
}
