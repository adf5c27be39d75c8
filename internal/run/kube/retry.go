package kube

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/pkg/errors"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/model/manifest"
)

const (
	// requestTimeout is over the 30 seconds that a webhook may take.
	requestTimeout = 45 * time.Second
	reportEvery    = 10 * time.Second
)

type waiting struct{ error }

// Waiting returns an error that makes Retry try again.
func Waiting(format string, args ...any) error {
	return waiting{errors.Errorf(format, args...)}
}

type notServed struct{ ref manifest.Ref }

func (n notServed) Error() string {
	cure := "enable the provider that has its CRD"
	if n.ref.Group() == manifest.CertManagerGroup {
		cure = "install cert-manager, or let deploy_cert_manager do so"
	}
	return fmt.Sprintf("the cluster does not serve %s in %s (%s)", n.ref.Kind, n.ref.APIVersion, cure)
}

// gaveUp keeps an outer Retry from taking up what an inner one has ended.
type gaveUp struct{ error }

func mayPass(err error) bool {
	var status apierrors.APIStatus
	switch {
	case errors.As(err, new(gaveUp)), errors.As(err, new(*tls.CertificateVerificationError)):
		return false
	case errors.As(err, new(waiting)), errors.As(err, new(notServed)):
		return true
	case errors.As(err, &status):
		code, message := status.Status().Code, status.Status().Message
		// The server reports an object that does not fit its schema, or its store, as its own fault.
		for _, lasting := range []string{"failed to create typed patch object", "message larger than max", "request is too large"} {
			if strings.Contains(message, lasting) {
				return false
			}
		}
		return code >= http.StatusInternalServerError || code == http.StatusTooManyRequests || code == http.StatusRequestTimeout
	}
	return errors.As(err, new(net.Error)) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) ||
		strings.Contains(err.Error(), "when reading response body")
}

// Retry calls try until it succeeds, fails for good or the context ends, and says meanwhile what it waits for.
func (c *Client) Retry(ctx context.Context, try func() error) error {
	var last error
	nextReport := time.Now().Add(2 * time.Second)
	for delay := 10 * time.Millisecond; ; delay = min(delay*3/2, time.Second) {
		err := try()
		if ctx.Err() == nil || err == nil || errors.As(err, new(gaveUp)) {
			if err == nil || !mayPass(err) {
				return err
			}
			last = err
		} else if last == nil {
			last = err
		}
		if time.Now().After(nextReport) {
			fmt.Fprintf(c.Log, "Waiting: %v\n", last)
			nextReport = time.Now().Add(reportEvery)
		}
		select {
		case <-time.After(delay):
		case <-ctx.Done():
			return gaveUp{errors.Errorf("%v: %v", context.Cause(ctx), last)}
		}
	}
}

// WithApplyTimeout is WithTimeout for the limit of the setting apply_timeout.
func WithApplyTimeout(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	return WithTimeout(ctx, limit, "apply_timeout")
}

// WithTimeout bounds a verb's waits, so that the error names the setting to change.
func WithTimeout(ctx context.Context, limit time.Duration, setting string) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, limit, errors.Errorf("gave up after %s (%s)", limit, setting))
}
