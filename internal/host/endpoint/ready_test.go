package endpoint

import (
	"encoding/pem"
	"io"
	"net"
	"net/http/httptest"
	"testing"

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
