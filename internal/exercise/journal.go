package exercise

import (
	"context"
	"encoding/json"
	"io/fs"
	"os"
	"slices"

	"github.com/google/renameio/v2"
	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
)

// journalFormat is the version of the journal's and of a move's file.
const journalFormat = 1

// journal says what runs on a cluster have made and not yet deleted. Each thing is entered before it is made.
type journal struct {
	Format     int      `json:"format"`
	Lives      []*life  `json:"lives"`
	Namespaces []string `json:"namespaces"`

	files loop.ExerciseFiles
	// close lets the next run begin.
	close func()
}

// openJournal waits until no other run has a cluster's journal, and reads it.
func openJournal(ctx context.Context, client *kube.Client) (*journal, error) {
	asking, cancel := kube.WithTimeout(ctx, kube.AnswerTimeout, "asking the cluster")
	defer cancel()
	uid, err := client.ClusterUID(asking)
	if err != nil {
		return nil, err
	}

	j := &journal{Format: journalFormat, files: loop.ExerciseFilesOf(uid)}
	j.close, err = files.Lock(ctx, j.files.Lock, "another `exercise` on this cluster")
	if err != nil {
		return nil, err
	}
	if err := readStored(j.files.Journal, j, &j.Format); err != nil {
		j.close()
		return nil, err
	}
	for _, l := range j.Lives {
		l.init()
	}
	return j, nil
}

// readStored reads one of the two files, if it is there. format points at the field that has its version.
func readStored(path string, into any, format *int) error {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil {
		err = json.Unmarshal(data, into)
	}

	at := finding.Position{File: path}
	switch {
	case *format > journalFormat:
		return finding.New(at, "a newer tilt-prepare has written this", "run `exercise --clean-up` with that one")
	case err != nil:
		return finding.New(at, "this record of an earlier run cannot be read: "+err.Error(), "delete what it names by hand, and then the file")
	}
	return nil
}

// writeStored writes a private file that outlasts a power cut.
func writeStored(path string, value any) error {
	data, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	return renameio.WriteFile(path, data, files.Private)
}

func (j *journal) save() error {
	if len(j.Lives)+len(j.Namespaces) == 0 {
		return os.RemoveAll(j.files.Journal)
	}
	return writeStored(j.files.Journal, j)
}

func (j *journal) add(l *life) error {
	j.Lives = append(j.Lives, l)
	return j.save()
}

func (j *journal) remove(l *life) error {
	j.Lives = slices.DeleteFunc(j.Lives, func(each *life) bool { return each == l })
	return j.save()
}
