package kube

import (
	"context"
	"strings"

	"github.com/pkg/errors"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/redact"
)

// maskedError shows an error with its secrets masked. The server's status stays as it was, for code that reads it.
type maskedError struct {
	text  string
	cause error
}

func (e maskedError) Error() string { return e.text }
func (e maskedError) Unwrap() error { return e.cause }

// ServerMessage returns the server's own words in an error, or "". They are not masked, and so not for printing.
func ServerMessage(err error) string {
	var status apierrors.APIStatus
	if !errors.As(err, &status) {
		return ""
	}
	return status.Status().Message
}

// withSecretsMasked masks the server's words in an error. A refusal may quote the value that was refused.
func withSecretsMasked(ctx context.Context, err error) error {
	message := ServerMessage(err)
	if message == "" {
		return err
	}
	hidden := redact.From(ctx).Hide(message)
	if hidden == message {
		return err
	}
	return maskedError{strings.ReplaceAll(err.Error(), message, hidden), err}
}

// maskedWarnings masks the server's warnings, which may come from a webhook.
type maskedWarnings struct{ to rest.WarningHandler }

func (w maskedWarnings) HandleWarningHeaderWithContext(ctx context.Context, code int, agent, text string) {
	if ctx.Value(noWarningsKey{}) == nil {
		w.to.HandleWarningHeader(code, agent, redact.From(ctx).Hide(text))
	}
}

type noWarningsKey struct{}

// WithoutWarnings returns a context for requests whose warnings are not for the user.
func WithoutWarnings(ctx context.Context) context.Context {
	return context.WithValue(ctx, noWarningsKey{}, true)
}
