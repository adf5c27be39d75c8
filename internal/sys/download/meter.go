package download

import (
	"context"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/progress"
)

// meter is a transport that counts the bytes of the latest answer, and ends a request whose server has fallen silent.
type meter struct {
	done, total atomic.Int64
}

func (m *meter) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(request.Context())
	body := &meteredBody{meter: m, ctx: ctx}
	body.silence = time.AfterFunc(maxSilence, func() { cancel(errors.Errorf("nothing arrived for %s", maxSilence)) })

	response, err := http.DefaultTransport.RoundTrip(request.WithContext(ctx))
	if err != nil {
		body.silence.Stop()
		return nil, body.explain(err)
	}

	m.done.Store(0)
	m.total.Store(max(0, response.ContentLength))
	body.ReadCloser, response.Body = response.Body, body
	return response, nil
}

func (m *meter) count() progress.Count {
	done, total := int(m.done.Load()), int(m.total.Load())
	if max(done, total) < 10*files.MiB {
		return progress.Count{Done: done >> 10, Total: total >> 10, Unit: "KiB"}
	}
	return progress.Count{Done: done >> 20, Total: total >> 20, Unit: "MiB"}
}

// meteredBody puts off the timer that ends a silent download whenever something arrives.
type meteredBody struct {
	io.ReadCloser
	meter   *meter
	ctx     context.Context
	silence *time.Timer
}

func (b *meteredBody) Read(chunk []byte) (int, error) {
	length, err := b.ReadCloser.Read(chunk)
	b.silence.Reset(maxSilence)
	b.meter.done.Add(int64(length))
	return length, b.explain(err)
}

func (b *meteredBody) Close() error {
	b.silence.Stop()
	return b.ReadCloser.Close()
}

// explain returns why the request was cancelled in place of an error, since HTTP/2 only says that it was.
func (b *meteredBody) explain(err error) error {
	if err != nil && b.ctx.Err() != nil {
		return context.Cause(b.ctx)
	}
	return err
}
