package loop

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
)

const recordFile = "loop.json"

// Record is all that was resolved for a loop when it started. It stays after the loop has ended.
type Record struct {
	Dir     workdir.Dir `json:"dir"`
	Choices Choices     `json:"choices"`
	// Context is the kube context that the loop runs on.
	Context string `json:"context"`
	// Kubeconfig holds that context alone, from when Tilt has loaded. No later change to the user's own reaches it.
	Kubeconfig string `json:"kubeconfig,omitempty"`
	// Up is the `tilt-prepare up` that runs the loop. It is empty under a plain `tilt up`.
	Up Process `json:"up,omitzero"`
	// Phase says what `up` is doing while Tilt does not run.
	Phase string `json:"phase,omitempty"`
	Tilt  Tilt   `json:"tilt,omitzero"`
	// Ports are those that no other folder's loop may take, by what they are for.
	Ports map[string]int `json:"ports,omitempty"`
}

// lockFile is held by `up` for as long as it runs, and by whoever cleans up after one that was killed.
func (l Loop) lockFile() string { return l.path("lock") }

// Record returns the record of the loop that runs, or that ran last.
func (l Loop) Record() Record {
	record, _ := readRecord(l.path(recordFile))
	return record
}

// readRecord reads a record, and reports whether it was there and whole.
func readRecord(path string) (record Record, isWhole bool) {
	isWhole = files.ReadJSON(path, &record)
	record.Up, record.Tilt.Process = record.Up.withStartTime(record.Dir), record.Tilt.withStartTime(record.Dir)
	return record, isWhole
}

// allRecords returns the records of all folders.
func allRecords() (records []Record) {
	for _, entry := range files.ListOrEmpty(state("loops")) {
		if record, isWhole := readRecord(state("loops", entry.Name(), recordFile)); isWhole {
			records = append(records, record)
		}
	}
	return records
}

// Owner returns the process whose end is the loop's: `up`, or else Tilt.
func (r Record) Owner() Process { return cmp.Or(r.Up, r.Tilt.Process) }

// Running returns the loop's record, and whether it runs.
func (l Loop) Running() (Record, bool) {
	record := l.Record()
	hasUp := record.Up.PID != 0 && files.IsLocked(l.lockFile())
	return record, hasUp || record.Tilt.Alive()
}

// Update changes the record. One lock covers the records of all folders, so that two never reserve the same port.
func (l Loop) Update(ctx context.Context, change func(*Record) error) error {
	unlock, err := files.Lock(ctx, state("loops.lock"), "another folder's loop to store its record")
	if err != nil {
		return err
	}
	defer unlock()

	record := l.Record()
	if err := change(&record); err != nil {
		return err
	}
	record.Dir = l.Dir
	return files.WriteJSON(l.path(recordFile), record, files.Private)
}

// alreadyRunning returns the error for a second loop in one folder.
func alreadyRunning(record Record) error {
	what := fmt.Sprintf("`tilt-prepare up` (process %d)", record.Up.PID)
	if record.Up.PID == 0 {
		what = fmt.Sprintf("Tilt (process %d)", record.Tilt.PID)
	}
	return &finding.Finding{
		Message: what + " is already running in this folder",
		Cure:    "use that loop, or end it with `tilt-prepare stop`",
	}
}

// Hold keeps every other `up` out of the folder until release is called. It fails if one is running, and waits for
// whoever is cleaning up after one that was killed.
func (l Loop) Hold(ctx context.Context) (release func(), err error) {
	if err := os.MkdirAll(l.path(), 0o700); err != nil {
		return nil, err
	}

	// A holder that has only just started is not in the record yet, so that is read again each time.
	mention := files.MentionWait(ctx, func() string { return "the folder's last loop to end" })
	defer mention.Stop()
	err = wait.PollUntilContextCancel(ctx, 20*time.Millisecond, true, func(context.Context) (isFree bool, _ error) {
		release, isFree = files.TryLock(l.lockFile())
		if record := l.Record(); !isFree && record.Up.Alive() {
			return false, alreadyRunning(record)
		}
		return isFree, nil
	})
	return release, err
}

// Begin makes this process, which must Hold the loop, its `up`. It fails if a plain Tilt runs in the folder.
func (l Loop) Begin(ctx context.Context, choices Choices, kubeContext string) error {
	return l.Update(ctx, func(record *Record) error {
		if record.Tilt.Alive() {
			return alreadyRunning(*record)
		}
		*record = Record{Choices: choices, Context: kubeContext, Up: ProcessOf(os.Getpid()), Phase: "preparing"}
		return l.startAfresh()
	})
}

// Join records the Tilt that is loading the folder's Tiltfile, and the context that it runs on. Unless `up` has
// started that Tilt, it begins a loop of its own. Join fails if the folder has another loop.
func (l Loop) Join(ctx context.Context, tilt Tilt, kubeContext, settingsFile string) error {
	return l.Update(ctx, func(record *Record) error {
		switch {
		case record.Tilt.Is(tilt.Process), record.Up.Alive() && tilt.descendsFrom(record.Up):
		case record.Up.Alive(), record.Tilt.Alive():
			return alreadyRunning(*record)
		default:
			*record = Record{}
			if err := l.startAfresh(); err != nil {
				return err
			}
			if err := l.ForgetContext(); err != nil {
				return err
			}
		}

		// `up` may have been given settings that the repo's own Tiltfile does not name.
		if settingsFile != "" || record.Up.PID == 0 {
			record.Choices.SettingsFile = settingsFile
		}
		record.Tilt, record.Context = tilt, kubeContext
		return nil
	})
}

// startAfresh drops the signals of the run before.
func (l Loop) startAfresh() error {
	if err := l.Clear(); err != nil {
		return err
	}
	return os.MkdirAll(l.path(wakeFolder), 0o700)
}

// Clear removes the signals of a loop that has ended, and its copy of the kubeconfig.
func (l Loop) Clear() error { return os.RemoveAll(l.current()) }

// KeepKubeconfig stores a copy of the kubeconfig of the loop's cluster, and returns its path.
func (l Loop) KeepKubeconfig(data []byte) (path string, err error) {
	path = l.current("kubeconfig")
	return path, files.Write(path, data, files.Private)
}

// Use notes that this process needs the loop until release is called.
func (l Loop) Use(ctx context.Context) (release func(), err error) {
	return files.LockShared(ctx, l.path("users"), "another `tilt-prepare exec` to stop its loop")
}

// AwaitUnused waits until no process uses the loop, and keeps new ones waiting until release is called.
func (l Loop) AwaitUnused(ctx context.Context) (release func(), err error) {
	return files.Lock(ctx, l.path("users"), "another `tilt-prepare exec` that uses this loop")
}
