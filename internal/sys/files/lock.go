package files

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/progress"
)

// patience is how long a wait for a lock lasts before it is mentioned.
const patience = time.Second

type waitLogKey struct{}

// WithWaitLog returns a context under which a long wait for a lock is mentioned in a log.
func WithWaitLog(ctx context.Context, log io.Writer) context.Context {
	return context.WithValue(ctx, waitLogKey{}, log)
}

// MentionWait says what is being waited for, unless the timer that it returns is stopped soon.
func MentionWait(ctx context.Context, what func() string) *time.Timer {
	return time.AfterFunc(patience, func() {
		if log, isSet := ctx.Value(waitLogKey{}).(io.Writer); isSet {
			progress.SayWait(log, "Waiting for %s.", what())
		}
	})
}

// Lock waits until no other process holds the lock at path, and takes it. The system frees it if the holder is killed.
// what names the holder's work, as in "another build of aws".
func Lock(ctx context.Context, path, what string) (unlock func(), err error) {
	return waitForLock(ctx, path, what, (*flock.Flock).TryLockContext)
}

// LockShared is Lock for holders who keep out only those who call Lock, and not each other.
func LockShared(ctx context.Context, path, what string) (unlock func(), err error) {
	return waitForLock(ctx, path, what, (*flock.Flock).TryRLockContext)
}

func waitForLock(
	ctx context.Context, path, what string, take func(*flock.Flock, context.Context, time.Duration) (bool, error),
) (unlock func(), err error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return nil, err
	}
	holder := func() string {
		pid := ReadOrEmpty(path)
		return fmt.Sprintf("%s (process %s)", what, cmp.Or(strings.TrimSpace(string(pid)), "unknown"))
	}
	defer MentionWait(ctx, holder).Stop()

	lock := flock.New(path)
	if _, err := take(lock, ctx, 5*time.Millisecond); err != nil {
		return nil, errors.Wrapf(err, "waiting for %s", holder())
	}
	return held(lock), nil
}

// TryLock takes the lock at path if no other process holds it.
func TryLock(path string) (unlock func(), isFree bool) {
	_ = os.MkdirAll(filepath.Dir(path), 0o755) // Locking then fails too.
	lock := flock.New(path)
	if isFree, _ := lock.TryLock(); !isFree {
		return nil, false
	}
	return held(lock), true
}

// held writes this process's ID into a lock that it has taken, and returns the function that frees it.
func held(lock *flock.Flock) (unlock func()) {
	_ = os.WriteFile(lock.Path(), fmt.Appendln(nil, os.Getpid()), Private) // It is only for messages.
	return func() { _ = lock.Unlock() }
}

// IsLocked reports whether a process holds the lock at path.
func IsLocked(path string) bool {
	// A shared lock does not look like a holder to another who only asks.
	lock := flock.New(path, flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, err := lock.TryRLock()
	return err == nil && !free
}
