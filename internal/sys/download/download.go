// Package download fetches a file over HTTP, with retries and progress.
package download

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path"
	"sync/atomic"
	"time"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/progress"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/redact"
)

const (
	attempts = 3
	// maxSilence is how long a server may send nothing. The whole has no time limit, so that a slow line gets there.
	maxSilence = time.Minute
	// The limits keep an endless answer from filling the memory or the disk.
	maxInMemory, maxOnDisk = 64 * files.MiB, 1024 * files.MiB
)

// StatusError is a server's answer that is not the file.
type StatusError struct{ status string }

func (e StatusError) Error() string { return "the server answered " + e.status }

// Get returns the body at an address. user holds the credentials, if any, so that no message shows them.
// Nor does one show the values in the query, or in that of a redirect.
func Get(ctx context.Context, address string, user *url.Userinfo, log io.Writer) ([]byte, error) {
	var data bytes.Buffer
	err := transfer{address, user, log, maxInMemory}.run(ctx, func(body io.Reader) error {
		data.Reset()
		_, err := data.ReadFrom(body)
		return err
	})
	return data.Bytes(), err
}

// ToFile is Get for a large body, which it writes to a path. After a failure, a part of it may be there.
func ToFile(ctx context.Context, path, address string, user *url.Userinfo, log io.Writer) error {
	return transfer{address, user, log, maxOnDisk}.run(ctx, func(body io.Reader) error { return Save(path, body) })
}

// Save writes a stream to a file. It waits for the disk, so that a file which is then renamed is whole after a power cut.
func Save(path string, from io.Reader) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	defer file.Close()

	if _, err := io.Copy(file, from); err != nil {
		return err
	}
	return file.Sync()
}

// transfer is the download of one file.
type transfer struct {
	address string
	user    *url.Userinfo
	log     io.Writer
	limit   int64
}

// run gives the body to store, and does so again after a failure that may pass.
func (t transfer) run(ctx context.Context, store func(io.Reader) error) error {
	fmt.Fprintf(t.log, "Downloading %s\n", redact.URLs(t.address))
	for attempt := 1; ; attempt++ {
		mayPass, err := t.try(ctx, store)
		if failed := new(url.Error); errors.As(err, &failed) {
			failed.URL = redact.URLs(failed.URL)
		}
		if err == nil || !mayPass || attempt == attempts || ctx.Err() != nil {
			return err
		}

		fmt.Fprintf(t.log, "Trying again: %v\n", err)
		time.Sleep(time.Duration(attempt) * 500 * time.Millisecond)
	}
}

// try makes one attempt, and reports whether its failure may pass.
func (t transfer) try(ctx context.Context, store func(io.Reader) error) (mayPass bool, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer func() {
		if err != nil && ctx.Err() != nil {
			err = context.Cause(ctx) // HTTP/2 only says that it was cancelled.
		}
		cancel(nil)
	}()

	request, err := http.NewRequestWithContext(ctx, http.MethodGet, t.address, nil)
	if err != nil {
		return false, err
	}
	if t.user != nil {
		password, _ := t.user.Password()
		request.SetBasicAuth(t.user.Username(), password)
	}

	arrived := &meter{silence: time.AfterFunc(maxSilence, func() { cancel(errors.Errorf("nothing arrived for %s", maxSilence)) })}
	defer arrived.silence.Stop()
	defer progress.Show(ctx, t.log, "downloading "+path.Base(request.URL.Path), arrived.count)()

	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return true, err
	}
	defer response.Body.Close()
	if code := response.StatusCode; code != http.StatusOK {
		return code >= http.StatusInternalServerError || code == http.StatusTooManyRequests, StatusError{response.Status}
	}

	arrived.total.Store(max(0, response.ContentLength))
	return true, store(io.TeeReader(http.MaxBytesReader(nil, response.Body, t.limit), arrived))
}

// meter counts the bytes that arrive, and puts off the timer that ends a silent download.
type meter struct {
	done, total atomic.Int64
	silence     *time.Timer
}

func (m *meter) Write(chunk []byte) (int, error) {
	m.silence.Reset(maxSilence)
	m.done.Add(int64(len(chunk)))
	return len(chunk), nil
}

func (m *meter) count() progress.Count {
	done, total := int(m.done.Load()), int(m.total.Load())
	if max(done, total) < 10*files.MiB {
		return progress.Count{Done: done >> 10, Total: total >> 10, Unit: "KiB"}
	}
	return progress.Count{Done: done >> 20, Total: total >> 20, Unit: "MiB"}
}
