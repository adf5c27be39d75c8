package kube

import (
	"context"
	"io"

	"github.com/pkg/errors"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/clientcmd"
)

// AskReady fails unless the API server of a kubeconfig's current context is ready. It only reads, so no guard applies.
func AskReady(ctx context.Context, kubeconfig string) error {
	config, err := clientcmd.LoadFromFile(kubeconfig)
	if err != nil {
		return err
	}
	client, err := (&Context{Name: config.CurrentContext, config: config}).Connect(io.Discard)
	if err != nil {
		return err
	}
	return client.AskReady(ctx)
}

// AskReady fails unless the API server says within AnswerTimeout that it is ready.
func (c *Client) AskReady(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, AnswerTimeout)
	defer cancel()

	// A server that has no such path, or keeps it from this user, has still answered.
	_, err := c.Raw(ctx, "/readyz")
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		return nil
	}
	if apierrors.IsInternalError(err) {
		return errors.New("it fails its own health check") // Its answer lists some forty checks.
	}
	return err
}
