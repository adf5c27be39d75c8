package kube

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"syscall"
	"time"

	"github.com/pkg/errors"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/progress"
)

// QuickTimeout bounds a request whose answer the caller can do without.
const QuickTimeout = 3 * time.Second

const (
	// requestTimeout bounds one request. It is over the 30 seconds that a webhook may take.
	requestTimeout = 45 * time.Second
	reportEvery    = 10 * time.Second
)

// waiting is the error of a condition that may yet come true.
type waiting struct{ error }

// Waiting returns an error that makes Retry try again.
func Waiting(format string, args ...any) error {
	return waiting{errors.Errorf(format, args...)}
}

// notServed is the error for a kind that the API server does not have.
type notServed struct{ ref manifest.Ref }

func (n notServed) Error() string {
	fix := "enable the provider that has its CRD"
	if n.ref.Group() == manifest.CertManagerGroup {
		fix = "install cert-manager, or let deploy_cert_manager do so"
	}
	return fmt.Sprintf("the cluster does not serve %s in %s (%s)", n.ref.Kind, n.ref.APIVersion, fix)
}

// timedOut is the error of a Retry whose context has ended. An outer Retry does not try it again.
type timedOut struct{ error }

// isRetryable reports whether a later attempt could succeed.
func isRetryable(err error) bool {
	var status apierrors.APIStatus
	switch {
	case errors.As(err, new(timedOut)), errors.As(err, new(*tls.CertificateVerificationError)):
		return false
	case errors.As(err, new(waiting)), errors.As(err, new(notServed)):
		return true
	case errors.As(err, &status):
		code, message := status.Status().Code, status.Status().Message
		// The server reports an object that does not fit its schema, or its store, as its own fault.
		permanent := []string{"failed to create typed patch object", "message larger than max", "request is too large"}
		for _, text := range permanent {
			if strings.Contains(message, text) {
				return false
			}
		}
		return code >= http.StatusInternalServerError ||
			code == http.StatusTooManyRequests || code == http.StatusRequestTimeout
	}
	return errors.As(err, new(net.Error)) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) ||
		strings.Contains(err.Error(), "when reading response body")
}

// IsAnotherCluster reports whether an error shows that the server is not the one that the kubeconfig was made for. A
// server that is trusted and refuses the credentials is still the same one: they may only have expired.
func IsAnotherCluster(err error) bool { return errors.As(err, new(*tls.CertificateVerificationError)) }

// RestartAdvice is the fix for a cluster that was made anew. Tilt gives its commands a copy of the kubeconfig from
// its own start.
const RestartAdvice = "if the cluster was recreated while Tilt ran, restart Tilt"

// withRestartAdvice adds RestartAdvice to the errors that a recreated cluster causes.
func withRestartAdvice(err error) error {
	if IsAnotherCluster(err) || apierrors.IsUnauthorized(err) || errors.Is(err, syscall.ECONNREFUSED) {
		return fmt.Errorf("%w (%s)", err, RestartAdvice)
	}
	return err
}

// Retry calls try until it succeeds, fails for good or the context ends, and says meanwhile what it waits for.
func (c *Client) Retry(ctx context.Context, try func() error) error {
	var last error
	nextReport := time.Now().Add(2 * time.Second)
	for delay := 10 * time.Millisecond; ; delay = min(delay*3/2, time.Second) {
		err := withSecretsMasked(ctx, try())
		isOwnFailure := ctx.Err() == nil || errors.As(err, new(timedOut))
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil && last != nil:
			// The context's end cut this attempt short, so the one before it says what was waited for.
		case !isRetryable(err) && isOwnFailure:
			return err
		default:
			last = err
		}
		if time.Now().After(nextReport) {
			progress.SayWait(c.Log, "Waiting: %v", last)
			nextReport = time.Now().Add(reportEvery)
		}
		select {
		case <-time.After(delay):
		case <-ctx.Done():
			return timedOut{errors.Errorf("%v: %v", context.Cause(ctx), last)}
		}
	}
}

// WithApplyTimeout is WithTimeout for the limit of the setting apply_timeout.
func WithApplyTimeout(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	return WithTimeout(ctx, limit, "apply_timeout")
}

// WithTimeout bounds a command's waits, so that the error names the setting to change.
func WithTimeout(ctx context.Context, limit time.Duration, setting string) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, limit, errors.Errorf("gave up after %s (%s)", limit, setting))
}
