package release

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/digest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/download"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// Cached reports whether a file is there and, if it was downloaded, is still what arrived. That counts as a use of it.
func Cached(file plan.Download) bool {
	sum, err := digest.File(file.Path)
	if err != nil || file.URL == "" {
		return err == nil
	}

	workdir.MarkUsed(filepath.Dir(file.Path))
	stored := files.ReadOrEmpty(file.Path + ".sum")
	return string(stored) == sum
}

// Fetch downloads a file unless it is cached. Only a whole file of Kubernetes objects enters the cache.
func (s Source) Fetch(ctx context.Context, file plan.Download, log io.Writer) error {
	if Cached(file) {
		return nil
	}
	if file.URL == "" {
		return errors.Errorf("%s does not exist; correct %s in the settings", file.Path, s.key)
	}

	// The plan's URL lacks the credentials.
	address, _, _ := strings.Cut(file.URL, "?")
	_, query := s.split()

	data, err := download.Get(ctx, address+query, s.user(), log)
	if err == nil {
		err = checkObjects(data)
	}
	if err != nil {
		const fix = "Check the version and the network (HTTPS_PROXY is honoured), or set %s to a mirror or a local copy"
		return fmt.Errorf("downloading %s: %w\n"+fix, file.URL, err, s.key)
	}

	if err := files.Write(file.Path+".sum", []byte(digest.Bytes(data)), files.Public); err != nil {
		return err
	}
	return files.Write(file.Path, data, files.Public)
}

// FetchIfReleased is Fetch for a file that a release may lack. Its server is asked for that only once.
func (s Source) FetchIfReleased(ctx context.Context, file plan.Download, log io.Writer) error {
	absent := filepath.Join(filepath.Dir(file.Path), "."+filepath.Base(file.Path)+".absent")
	if _, err := os.Stat(absent); err == nil || file.URL == "" {
		return nil
	}

	err := s.Fetch(ctx, file, log)
	var answer download.StatusError
	if errors.As(err, &answer) && answer.IsNotFound() {
		return files.Write(absent, nil, files.Public)
	}
	return err
}

// checkObjects fails unless data is Kubernetes YAML. That refuses what a proxy or a login page may send in a file's place.
func checkObjects(data []byte) error {
	text, err := userfile.Text("", data)
	var documents []manifest.Document
	if err == nil {
		documents, err = manifest.Documents("", text, nil)
	}
	if err != nil {
		return errors.Wrap(err, "what arrived is not Kubernetes YAML")
	}
	for _, document := range documents {
		// The keys at the top of a printed document start their lines.
		hasKey := func(key string) bool { return regexp.MustCompile(`(?m)^"?` + key + `"?:`).Match(document.YAML) }
		if !hasKey("kind") && !hasKey("releaseSeries") {
			return errors.New("what arrived is not Kubernetes YAML")
		}
	}
	if len(documents) == 0 {
		return errors.New("what arrived is empty")
	}
	return nil
}
