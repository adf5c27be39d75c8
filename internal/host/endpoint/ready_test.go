package endpoint

import (
	"context"
	"encoding/pem"
	"io"
	"net"
	"net/http/httptest"
	"syscall"
	"testing"
	"time"

	"github.com/tilt-prepare/tilt-prepare/internal/supervisor"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

func TestAControllerThatMakesItsOwnCertificateIsToldTheFix(t *testing.T) {
	p := twoOnHost(t, "", "")
	e, err := Read(p, &p.Providers[0], io.Discard)
	fixture.Check(t, err)
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	serves := func(given []byte) error {
		return e.servesWebhooks(t.Context(), server.Listener.Addr().(*net.TCPAddr).Port, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: given}))
	}

	fixture.Check(t, serves(server.Certificate().Raw))
	fixture.Fails(t, serves([]byte("another")), "turn that off with extra_args", "$TMPDIR/k8s-webhook-server/serving-certs", "`run: pod`")
}

func TestAnotherCertificateIsNotWaitedOut(t *testing.T) {
	usual := certificateGrace
	certificateGrace = 100 * time.Millisecond
	t.Cleanup(func() { certificateGrace = usual })
	p := twoOnHost(t, "", "")
	p.Providers[0].Controller.WebhookPort = 9443
	e, err := Read(p, &p.Providers[0], io.Discard)
	fixture.Check(t, err)
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	e.ports.InUse = map[purpose]int{webhooks: server.Listener.Addr().(*net.TCPAddr).Port}

	given := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: []byte("another")})
	process, err := supervisor.Start(supervisor.Config{Binary: "/bin/sleep", Args: []string{"600"}, Log: io.Discard, Check: e.Check(given)})
	fixture.Check(t, err)
	defer process.Stop(syscall.SIGTERM)

	ctx, cancel := context.WithTimeout(t.Context(), fixture.Patience())
	defer cancel()
	fixture.Fails(t, process.WaitReady(ctx), "another certificate")
	fixture.Check(t, ctx.Err())
}
