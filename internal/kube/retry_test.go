package kube

import (
	"io"
	"testing"
	"time"

	"github.com/pkg/errors"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

func TestOnlyAnOutageOfTheServersIsWaitedFor(t *testing.T) {
	const calling = `failed calling webhook "a": failed to call webhook: `
	for message, want := range map[string]outlook{
		calling + `Post "https://a/b": dial tcp: connection refused`:                     passing,
		calling + `Post "https://a/b": no endpoints available for service "a"`:           passing,
		`conversion webhook for a/v1, Kind=A failed: Post "https://a": EOF`:              passing,
		"etcdserver: leader changed":                                                     passing,
		calling + "the server could not find the requested resource":                     doubtful,
		`conversion webhook for a/v1, Kind=A failed: no kind "A" is registered`:          doubtful,
		`admission webhook "a" denied the request: panic: nil map [recovered]`:           doubtful,
		"failed to create typed patch object":                                            doubtful,
		"etcdserver: request is too large":                                               doubtful,
		"failed to convert new object to proper version: illegal base64 data at input 4": doubtful,
	} {
		if got := outlookOf(apierrors.NewInternalError(errors.New(message))); got != want {
			t.Errorf("%s: got the outlook %d, want %d", message, got, want)
		}
	}
}

func TestADoubtfulErrorEndsAllRetriesSoon(t *testing.T) {
	defer func(was time.Duration) { doubtfulPatience = was }(doubtfulPatience)
	doubtfulPatience = 50 * time.Millisecond

	client, outerTries := &Client{Log: io.Discard}, 0
	err := client.Retry(t.Context(), func() error {
		outerTries++
		return client.Retry(t.Context(), func() error {
			return apierrors.NewInternalError(errors.New("failed to call webhook: the server could not find the requested resource"))
		})
	})
	fixture.Fails(t, err, "does not serve that webhook's path")
	fixture.Equal(t, outerTries, 1)
}
