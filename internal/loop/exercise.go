package loop

import (
	"bytes"
	"context"
	"crypto/rand"
	"net/url"
	"path/filepath"

	"k8s.io/apimachinery/pkg/types"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
)

// ExerciseFiles are the files that `exercise` keeps about one cluster. They go by the cluster, so that any folder's next
// run finds them.
type ExerciseFiles struct {
	Lock string
	// Journal says what has been made and not yet deleted. Moving holds the objects of a move until they are back.
	Journal, Moving string
}

// ExerciseFilesOf returns the files about the cluster with a UID.
func ExerciseFilesOf(cluster types.UID) ExerciseFiles {
	folder := state("exercises", url.PathEscape(string(cluster)))
	return ExerciseFiles{
		Lock: filepath.Join(folder, "lock"), Journal: filepath.Join(folder, "journal.json"), Moving: filepath.Join(folder, "moving.json"),
	}
}

func (l Loop) restartFile(provider string) string { return l.stepFile(provider, ".restart") }

// RequestRestart asks for a provider's controller on the host to be started anew.
func (l Loop) RequestRestart(provider string) error {
	return files.Write(l.restartFile(provider), []byte(rand.Text()), files.Public)
}

// AwaitRestartRequest returns at the next such request, or when the context ends.
func (l Loop) AwaitRestartRequest(ctx context.Context, provider string) error {
	last := files.ReadOrEmpty(l.restartFile(provider))
	return files.Await(ctx, l.StepsFolder(), func() bool { return !bytes.Equal(files.ReadOrEmpty(l.restartFile(provider)), last) })
}
