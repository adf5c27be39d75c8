package cluster

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"path/filepath"
	"testing"
	"time"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

func TestKeptAcrossRunsAndRenewedInTime(t *testing.T) {
	path, now := filepath.Join(t.TempDir(), "ca.pem"), time.Now()
	load := func(at time.Time) *LocalCA {
		ca, err := LoadCA(context.Background(), path, at)
		fixture.Check(t, err)
		return ca
	}
	verify := func(issuer, trusted *LocalCA, at time.Time) {
		certificate, key, err := issuer.Issue(at, "172.18.0.1", "host.docker.internal")
		fixture.Check(t, err)
		pair, err := tls.X509KeyPair(certificate, key)
		fixture.Check(t, err)
		roots := x509.NewCertPool()
		roots.AppendCertsFromPEM(trusted.PEM())
		for _, name := range []string{"172.18.0.1", "host.docker.internal"} {
			_, err = pair.Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: name, CurrentTime: at})
			fixture.Check(t, err)
		}
	}
	first := load(now)
	fixture.Equal(t, load(now.Add(servingLifetime)).PEM(), first.PEM())

	late := now.Add(lifetime - time.Hour)
	renewed := load(late)
	verify(renewed, first, late)
	verify(renewed, renewed, late.Add(servingLifetime))

	fixture.Write(t, path, "damaged")
	healed := load(now)
	verify(healed, healed, now)
}
