package supervisor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"
)

var (
	// hungAfter is how long a controller may fail its health check. It is what the kubelet's default liveness probe allows.
	hungAfter = 30 * time.Second
	// registrationTime is how long a webhook server may run before it has all its paths.
	registrationTime = 3 * time.Second
)

// health is what is known of the present run of a controller.
type health struct {
	// failingSince is zero unless the last check has failed.
	failingSince time.Time
	// servedPaths are the webhook paths that have answered, and are not asked again.
	servedPaths []string
}

// unservedError names the webhook paths for which a controller has no handler.
type unservedError struct{ paths []string }

func (e unservedError) Error() string {
	return "its webhook server answers 404 for " + strings.Join(e.paths, " and ") + ", which its manifests register; " +
		"correct the path, set that webhook up in its code, or remove the webhook with `patches`"
}

// Health asks a controller that has been ready whether it still is, and whether it serves its webhook paths. If a
// debugger holds it, paused says where. A failure that has gone on for too long is a LastingError.
func (p *Process) Health(ctx context.Context) (paused string, err error) {
	if p.Paused() == "" {
		err = p.check(ctx)
	}
	if p.Paused() == "" && err == nil {
		err = p.checkWebhookPaths(ctx)
	}

	// A breakpoint may have hit during the check.
	paused = p.Paused()
	p.mu.Lock()
	defer p.mu.Unlock()
	if paused != "" || err == nil {
		p.health.failingSince = time.Time{}
		return paused, nil
	}
	if p.health.failingSince.IsZero() {
		p.health.failingSince = time.Now()
	}

	isUnserved, failingFor := errors.As(err, new(unservedError)), time.Since(p.health.failingSince)
	switch {
	case isUnserved && failingFor > registrationTime:
		return "", LastingError{err}
	case !isUnserved && failingFor > hungAfter:
		return "", LastingError{fmt.Errorf("it has not answered for %s, and a click on it in Tilt restarts it: %w", hungAfter, err)}
	}
	return "", err
}

// checkWebhookPaths fails if the webhook server says that it lacks one of its paths.
func (p *Process) checkWebhookPaths(ctx context.Context) error {
	p.mu.Lock()
	webhooks, served := p.config.Webhooks, slices.Clone(p.health.servedPaths)
	p.mu.Unlock()

	transport := newTransport()
	defer transport.CloseIdleConnections()
	var unserved []string
	for _, path := range webhooks.Paths {
		if slices.Contains(served, path) {
			continue
		}

		// A handler that panics on the empty review closes the connection, and is there all the same. After any other
		// error the path is asked again.
		switch code, err := callWebhook(ctx, transport, fmt.Sprintf("https://127.0.0.1:%d%s", webhooks.Port(), path)); {
		case code == http.StatusNotFound:
			unserved = append(unserved, path)
		case code != 0 || errors.Is(err, io.EOF):
			served = append(served, path)
		}
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	p.health.servedPaths = served
	if len(unserved) > 0 {
		return unservedError{unserved}
	}
	return nil
}

// emptyReview holds no object, so controller-runtime's admission and conversion handlers answer it without the provider's
// code and without a line in the log. A plain GET would be logged as an error.
// See https://github.com/kubernetes-sigs/controller-runtime/blob/v0.25.3/pkg/webhook/admission/http.go#L70
const emptyReview = `{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview",
	"request": {"uid": "tilt-prepare", "operation": "CONNECT", "dryRun": true}}`

// callWebhook sends a webhook an empty review, and returns the status code of its answer.
func callWebhook(ctx context.Context, transport http.RoundTripper, address string) (code int, err error) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()

	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, strings.NewReader(emptyReview))
	if err != nil {
		return 0, err
	}
	request.Header.Set("Content-Type", "application/json")

	response, err := transport.RoundTrip(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	_, err = io.Copy(io.Discard, response.Body) // This frees the connection for the next path.
	return response.StatusCode, err
}
