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
	"strings"
	"time"

	"github.com/hashicorp/go-retryablehttp"
	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/progress"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/redact"
)

const (
	attempts   = 3
	retryPause = 500 * time.Millisecond
	// maxSilence is how long a server may send nothing. The whole has no time limit, so that a slow line gets there.
	maxSilence = time.Minute
	// The limits keep an endless answer from filling the memory or the disk.
	maxInMemory, maxOnDisk = 64 * files.MiB, 1024 * files.MiB
)

// StatusError is a server's answer that is not the file.
type StatusError struct{ status string }

func (e StatusError) Error() string { return "the server answered " + e.status }

// IsNotFound reports whether the server has said that there is no such file.
func (e StatusError) IsNotFound() bool { return strings.HasPrefix(e.status, "404") }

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
	request, err := retryablehttp.NewRequestWithContext(ctx, http.MethodGet, t.address, nil)
	if err != nil {
		return withURLMasked(err)
	}
	if t.user != nil {
		password, _ := t.user.Password()
		request.SetBasicAuth(t.user.Username(), password)
	}
	request.SetResponseHandler(func(response *http.Response) error {
		if response.StatusCode != http.StatusOK {
			return nil
		}
		return store(http.MaxBytesReader(nil, response.Body, t.limit))
	})

	arrived := &meter{}
	defer progress.Show(ctx, t.log, "downloading "+path.Base(request.URL.Path), arrived.count)()
	response, err := t.client(arrived).Do(request)
	if response != nil {
		defer response.Body.Close()
	}
	return failureOf(response, err)
}

// client returns one that says why it tries again.
func (t transfer) client(transport http.RoundTripper) *retryablehttp.Client {
	var failure error
	return &retryablehttp.Client{
		HTTPClient: &http.Client{Transport: transport},
		RetryMax:   attempts - 1, RetryWaitMin: retryPause, RetryWaitMax: retryPause, Backoff: retryablehttp.LinearJitterBackoff,
		ErrorHandler: retryablehttp.PassthroughErrorHandler,
		CheckRetry: func(ctx context.Context, response *http.Response, err error) (bool, error) {
			failure = failureOf(response, err)
			return retryablehttp.DefaultRetryPolicy(ctx, response, err)
		},
		PrepareRetry: func(*http.Request) error {
			fmt.Fprintf(t.log, "Trying again: %v\n", failure)
			return nil
		},
	}
}

// failureOf returns why an attempt has not brought the file, or nil.
func failureOf(response *http.Response, err error) error {
	if err == nil && response.StatusCode != http.StatusOK {
		return StatusError{response.Status}
	}
	return withURLMasked(err)
}

func withURLMasked(err error) error {
	if failed := new(url.Error); errors.As(err, &failed) {
		failed.URL = redact.URLs(failed.URL)
	}
	return err
}
