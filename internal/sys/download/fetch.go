package download

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"time"

	"github.com/pkg/errors"
	"sigs.k8s.io/yaml"

	"github.com/tilt-prepare/tilt-prepare/internal/model/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/model/workdir"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/digest"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

const (
	attempts = 3
	maxBytes = 64 << 20
)

// Cached reports whether a file is there and, if it was downloaded, is still what arrived.
func Cached(file plan.Download) bool {
	sum, err := digest.File(file.Path)
	if err != nil || file.URL == "" {
		return err == nil
	}
	stored, _ := os.ReadFile(file.Path + ".sum")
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
	fmt.Fprintf(log, "Downloading %s\n", file.URL)
	var data []byte
	var err error
	for attempt, again := 0, true; attempt < attempts && again && ctx.Err() == nil; attempt++ {
		time.Sleep(time.Duration(attempt) * 500 * time.Millisecond)
		data, again, err = s.get(ctx, file.URL, log)
	}
	if err == nil {
		err = checkObjects(data)
	}
	if err != nil {
		return errors.Errorf("downloading %s: %v\nCheck the version and the network (HTTPS_PROXY is honoured), or set %s to a mirror or a folder", file.URL, err, s.key)
	}
	if err := workdir.Write(file.Path+".sum", []byte(digest.Bytes(data)), workdir.Public); err != nil {
		return err
	}
	return workdir.Write(file.Path, data, workdir.Public)
}

// get also reports whether another attempt could help.
func (s Source) get(ctx context.Context, address string, log io.Writer) (data []byte, again bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, false, err
	}
	if source, err := url.Parse(s.location); err == nil && source.User != nil {
		password, _ := source.User.Password()
		request.SetBasicAuth(source.User.Username(), password)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, true, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, response.StatusCode >= 500 || response.StatusCode == http.StatusTooManyRequests, errors.Errorf("the server answered %s", response.Status)
	}
	body := &progress{log: log, reported: time.Now()}
	if _, err := io.Copy(body, http.MaxBytesReader(nil, response.Body, maxBytes)); err != nil {
		return nil, true, err
	}
	return body.data.Bytes(), false, nil
}

// checkObjects refuses what a proxy or a login page may send in a file's place.
func checkObjects(data []byte) error {
	objects := 0
	for _, document := range manifest.Split(data) {
		var header *struct {
			Kind string `json:"kind"`
		}
		if err := yaml.Unmarshal(document, &header); err != nil || header != nil && header.Kind == "" && !bytes.Contains(document, []byte("releaseSeries")) {
			return errors.New("what arrived is not Kubernetes YAML")
		}
		if header != nil {
			objects++
		}
	}
	if objects == 0 {
		return errors.New("what arrived is empty")
	}
	return nil
}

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
