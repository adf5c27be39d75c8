package kube

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"strings"
	"syscall"
	"time"

	"github.com/pkg/errors"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/progress"
)

// QuickTimeout bounds a request whose answer the caller can do without.
const QuickTimeout = 3 * time.Second

// AnswerTimeout bounds a request on which a verdict rests. A server that is only slow answers within it.
const AnswerTimeout = 15 * time.Second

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

// gaveUp is the error of a Retry that has run out of time. An outer Retry does not try it again.
type gaveUp struct{ error }

func (g gaveUp) Unwrap() error { return g.error }

// outlook says whether a later attempt could succeed.
type outlook int

const (
	// permanent is not tried again.
	permanent outlook = iota
	// doubtful is a fault of the server's with no known cause. It is tried again for doubtfulPatience.
	doubtful
	// passing is tried again until the context ends.
	passing
)

var doubtfulPatience = 3 * time.Second

// outage matches the words in which the API server says that it cannot reach its store or a webhook. It gives these the
// same code as an object that does not fit its schema, or a webhook that answers with 404 or panics.
var outage = regexp.MustCompile(`(failed to call webhook|conversion webhook for .* failed): Post "|` +
	`etcdserver: (leader changed|no leader|request timed out)|code = (Unavailable|DeadlineExceeded)|context deadline exceeded`)

// outlookOf is the one place that sorts errors for a retry. Only what is known to pass is waited for.
func outlookOf(err error) outlook {
	var status apierrors.APIStatus
	switch {
	case errors.As(err, new(gaveUp)), IsAnotherCluster(err):
		return permanent
	case errors.As(err, new(waiting)), errors.As(err, new(notServed)):
		return passing
	case errors.As(err, &status):
		return outlookOfAnswer(status.Status())
	case errors.As(err, new(net.Error)), errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF),
		strings.Contains(err.Error(), "when reading response body"):
		return passing
	}
	return permanent
}

func outlookOfAnswer(status metav1.Status) outlook {
	switch status.Code {
	case http.StatusRequestTimeout, http.StatusTooManyRequests,
		http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return passing
	}

	switch {
	case status.Code < http.StatusInternalServerError:
		return permanent
	case status.Reason == metav1.StatusReasonServerTimeout, outage.MatchString(status.Message):
		return passing
	}
	return doubtful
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
	var doubtfulSince time.Time
	nextReport := time.Now().Add(2 * time.Second)
	for delay := 10 * time.Millisecond; ; delay = min(delay*3/2, time.Second) {
		err := withSecretsMasked(ctx, try())
		if err == nil {
			return nil
		}

		outlook := outlookOf(err)
		if outlook != doubtful || doubtfulSince.IsZero() {
			doubtfulSince = time.Now()
		}
		isOwnFailure := ctx.Err() == nil || errors.As(err, new(gaveUp))
		switch {
		case ctx.Err() != nil && last != nil:
			// The context's end cut this attempt short, so the one before it says what was waited for.
		case outlook == permanent && isOwnFailure:
			return err
		case time.Since(doubtfulSince) > doubtfulPatience:
			return gaveUp{withWebhookAdvice(err)}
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
			return gaveUp{errors.Errorf("%v: %v", context.Cause(ctx), last)}
		}
	}
}

// withWebhookAdvice explains the error of a webhook that has answered with 404, whose words seem to be about the object.
func withWebhookAdvice(err error) error {
	if strings.Contains(err.Error(), "webhook") && strings.Contains(err.Error(), "the server could not find the requested resource") {
		return fmt.Errorf("%w (the controller does not serve that webhook's path; correct the path, or turn on its feature gate)", err)
	}
	return err
}

// WithApplyTimeout is WithTimeout for the limit of the setting apply_timeout.
func WithApplyTimeout(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	return WithTimeout(ctx, limit, "apply_timeout")
}

// WithTimeout bounds a command's waits, so that the error names the setting to change.
func WithTimeout(ctx context.Context, limit time.Duration, setting string) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, limit, errors.Errorf("gave up after %s (%s)", limit, setting))
}
