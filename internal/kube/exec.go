package kube

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/pkg/errors"
	"k8s.io/client-go/tools/remotecommand"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/redact"
)

// Exec runs a command in a container once, and returns its standard output. The error holds its standard error.
func (c *Client) Exec(ctx context.Context, namespace, pod, container string, args []string,
	stdin io.Reader) ([]byte, error) {
	request := c.rest.Post().AbsPath("/api/v1/namespaces", namespace, "pods", pod, "exec").Param("container", container).
		Param("stdin", strconv.FormatBool(stdin != nil)).Param("stdout", "true").Param("stderr", "true")
	for _, arg := range args {
		request.Param("command", arg)
	}
	executor, err := remotecommand.NewSPDYExecutor(c.restConfig, http.MethodPost, request.URL())
	if err != nil {
		return nil, err
	}
	var stdout, stderr bytes.Buffer
	err = executor.StreamWithContext(ctx, remotecommand.StreamOptions{Stdin: stdin, Stdout: &stdout, Stderr: &stderr})
	if err != nil && ctx.Err() == nil {
		return nil, errors.Errorf("%v %s", err, redact.From(ctx).Hide(strings.TrimSpace(stderr.String())))
	}
	if err != nil {
		return nil, err // The streams may still be writing.
	}
	return stdout.Bytes(), nil
}
