package download

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/redact"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

const header = "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 20480\r\n\r\n"

var kibibyte = strings.Repeat("x", 1024)

// fetch downloads a file from a server in memory, so that the clock can be a test's own.
func fetch(t *testing.T, answer func(io.Writer)) (path, log string, err error) {
	var serving sync.WaitGroup
	defer serving.Wait()
	usual := http.DefaultTransport
	defer func() { http.DefaultTransport = usual }()
	http.DefaultTransport = &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
		client, server := net.Pipe()
		serving.Go(func() {
			_, _ = http.ReadRequest(bufio.NewReader(server))
			answer(server)
			_, _ = io.Copy(io.Discard, server)
		})
		return client, nil
	}}

	var lines strings.Builder
	path = filepath.Join(t.TempDir(), "file")
	err = ToFile(t.Context(), path, "http://127.0.0.1/file", nil, &redact.Writer{Secrets: new(redact.Secrets), To: &lines})
	return path, lines.String(), err
}

func TestASlowDownloadShowsHowFarItIsAndGetsThere(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path, log, err := fetch(t, func(w io.Writer) {
			fmt.Fprint(w, header)
			for range 20 {
				time.Sleep(maxSilence - time.Second)
				fmt.Fprint(w, kibibyte)
			}
		})
		fixture.Check(t, err)
		fixture.Equal(t, fixture.Read(t, path), strings.Repeat(kibibyte, 20))
		fixture.Contains(t, log, "Still downloading file after 10m0s: 10 of 20 KiB.")
	})
}

func TestAStalledDownloadEnds(t *testing.T) {
	for _, sent := range []string{"", header + kibibyte} {
		synctest.Test(t, func(t *testing.T) {
			_, log, err := fetch(t, func(w io.Writer) { fmt.Fprint(w, sent) })
			fixture.Fails(t, err, "nothing arrived for 1m0s")
			fixture.Equal(t, strings.Count(log, "Trying again"), attempts-1)
		})
	}
}

func TestASecondAttemptStartsAfresh(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sizes := []int{5, 20}
		path, _, err := fetch(t, func(w io.Writer) {
			size := sizes[0]
			sizes = sizes[1:]
			fmt.Fprint(w, header, strings.Repeat(kibibyte, size))
		})
		fixture.Check(t, err)
		fixture.Equal(t, fixture.Read(t, path), strings.Repeat(kibibyte, 20))
	})
}
