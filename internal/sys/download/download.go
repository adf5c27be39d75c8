// Package download fetches a file over HTTP, with retries and progress.
package download

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/redact"
)

const (
	attempts = 3
	maxBytes = 64 << 20
)

// Get returns the body at an address. user holds the credentials, if any, so that no message shows them.
// Nor does one show the values in the query, or in that of a redirect.
func Get(ctx context.Context, address string, user *url.Userinfo, log io.Writer) (data []byte, err error) {
	fmt.Fprintf(log, "Downloading %s\n", redact.URLs(address))
	for attempt := 1; ; attempt++ {
		data, retryable, err := get(ctx, address, user, log)
		if failed := new(url.Error); errors.As(err, &failed) {
			failed.URL = redact.URLs(failed.URL)
		}
		if !retryable || attempt == attempts || ctx.Err() != nil {
			return data, err
		}
		time.Sleep(time.Duration(attempt) * 500 * time.Millisecond)
	}
}

func get(ctx context.Context, address string, user *url.Userinfo, log io.Writer) (_ []byte, retryable bool, _ error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, false, err
	}
	if user != nil {
		password, _ := user.Password()
		request.SetBasicAuth(user.Username(), password)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, true, err
	}
	defer response.Body.Close()
	if code := response.StatusCode; code != http.StatusOK {
		retryable = code >= http.StatusInternalServerError || code == http.StatusTooManyRequests
		return nil, retryable, errors.Errorf("the server answered %s", response.Status)
	}
	body := &progress{log: log, reported: time.Now()}
	if _, err := io.Copy(body, http.MaxBytesReader(nil, response.Body, maxBytes)); err != nil {
		return nil, true, err
	}
	return body.data.Bytes(), false, nil
}

// progress collects a body, and says every two seconds how much has arrived.
type progress struct {
	data     bytes.Buffer
	log      io.Writer
	reported time.Time
}

func (p *progress) Write(chunk []byte) (int, error) {
	if time.Since(p.reported) > 2*time.Second {
		p.reported = time.Now()
		fmt.Fprintf(p.log, "  %d KiB so far\n", p.data.Len()>>10)
	}
	return p.data.Write(chunk)
}
