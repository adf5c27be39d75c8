package kustomize

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/redact"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
)

// LimitDownloads holds the files that kustomize fetches over HTTP to the limits of a local one. kustomize reads any
// answer whole, through http.DefaultTransport, and takes no other client:
// https://github.com/kubernetes-sigs/kustomize/blob/api/v0.21.2/api/internal/loader/fileloader.go
//
// Only a main package may call it, since that transport belongs to the program and not to a library.
func LimitDownloads() { http.DefaultTransport = limitedTransport{http.DefaultTransport} }

// limitedTransport checks the answers to kustomize's requests. It knows those by their lack of a context.
type limitedTransport struct{ http.RoundTripper }

// refusedDownload is the panic that ends a run of kustomize on a file that is over a limit. After a mere error,
// kustomize would hand the same URL to git, which has no limit either.
type refusedDownload struct {
	address string
	mistake *finding.Finding
}

func (t limitedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.RoundTripper.RoundTrip(request)
	if err != nil || request.Context() != context.Background() || response.StatusCode >= http.StatusMultipleChoices {
		return response, err
	}
	defer response.Body.Close()

	// The user knows the address from before any redirect.
	for request.Response != nil {
		request = request.Response.Request
	}
	address := request.URL.String()

	data, err := readWithinLimits(redact.URLs(address), response)
	var mistake *finding.Finding
	if errors.As(err, &mistake) {
		panic(refusedDownload{address, mistake})
	}
	if err != nil {
		return nil, err
	}
	response.Body = io.NopCloser(bytes.NewReader(data))
	return response, nil
}

// readWithinLimits returns an answer's body. One that is over a limit gives a finding, which has name as its file.
func readWithinLimits(name string, response *http.Response) ([]byte, error) {
	if response.ContentLength > userfile.MaxManifest {
		return nil, files.TooLarge(name, userfile.MaxManifest)
	}
	data, err := io.ReadAll(io.LimitReader(response.Body, userfile.MaxManifest+1))
	if err != nil {
		return nil, err
	}
	if len(data) > userfile.MaxManifest {
		return nil, files.TooLarge(name, userfile.MaxManifest)
	}
	return data, userfile.CheckLimits(name, data)
}

// noteRefused notes a refused download as a mistake on the line that names it, if a kustomization does.
func (f *fileSystem) noteRefused(refused refusedDownload) {
	var at finding.Position
	for _, each := range f.remotes {
		if each.address == refused.address {
			at = each.at
		}
	}
	message := fmt.Sprintf("in %s: %s", refused.mistake.Position, refused.mistake.Message)
	f.mistakes = append(f.mistakes, finding.New(at, message, refused.mistake.Cure))
}
