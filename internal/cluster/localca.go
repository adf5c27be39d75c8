package cluster

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"time"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
)

const (
	lifetime = 10 * 365 * 24 * time.Hour
	// servingLifetime is also how long before its end the CA is renewed, so that no serving certificate outlives it.
	servingLifetime = 365 * 24 * time.Hour
)

// LocalCA is a certificate authority.
type LocalCA struct {
	certificate *x509.Certificate
	key         *ecdsa.PrivateKey
}

// LoadCA returns the CA in the file at path, making it if there is none. A renewal keeps the key and the name, so
// what was signed or trusted before stays valid.
func LoadCA(ctx context.Context, path string, now time.Time) (*LocalCA, error) {
	unlock, err := files.Lock(ctx, path+".lock", "another use of the local CA")
	if err != nil {
		return nil, err
	}
	defer unlock()
	// One file holds both the certificate and the key, so a kill cannot part them.
	stored, _ := os.ReadFile(path)
	ca := &LocalCA{}
	if pair, err := tls.X509KeyPair(stored, stored); err == nil {
		ca.certificate = pair.Leaf
		ca.key, _ = pair.PrivateKey.(*ecdsa.PrivateKey)
	}
	if ca.key != nil && now.After(ca.certificate.NotBefore) && now.Add(servingLifetime).Before(ca.certificate.NotAfter) {
		return ca, nil
	}
	if ca.key == nil {
		ca.key, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		if err != nil {
			return nil, err
		}
	}
	ca.certificate = &x509.Certificate{
		Subject: pkix.Name{CommonName: "tilt-prepare local CA"}, NotBefore: now.Add(-24 * time.Hour), NotAfter: now.Add(lifetime),
		IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true, KeyUsage: x509.KeyUsageCertSign,
	}
	certificate, key, err := ca.sign(ca.certificate, ca.key)
	if err != nil {
		return nil, err
	}
	block, _ := pem.Decode(certificate)
	ca.certificate, err = x509.ParseCertificate(block.Bytes)
	if err != nil {
		return nil, err
	}
	return ca, files.Write(path, append(certificate, key...), files.Private)
}

// PEM returns the certificate that clients must trust.
func (ca *LocalCA) PEM() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: ca.certificate.Raw})
}

// Issue returns a serving certificate and its key for host names and addresses.
func (ca *LocalCA) Issue(now time.Time, hosts ...string) (certificate, key []byte, err error) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: hosts[0]}, NotBefore: now.Add(-24 * time.Hour), NotAfter: now.Add(servingLifetime),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	return ca.sign(template, private)
}

func (ca *LocalCA) sign(template *x509.Certificate, private *ecdsa.PrivateKey) (certificate, key []byte, err error) {
	certificate, err = x509.CreateCertificate(rand.Reader, template, ca.certificate, &private.PublicKey, ca.key)
	if err != nil {
		return nil, nil, err
	}
	key, err = x509.MarshalECPrivateKey(private)
	if err != nil {
		return nil, nil, err
	}
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: key}), nil
}
