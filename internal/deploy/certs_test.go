package deploy

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fakeapi"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

const objects = `
{apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: a},
  spec: {secretName: tls, dnsNames: [a.default.svc]}}
---
{apiVersion: cert-manager.io/v1, kind: Issuer, metadata: {name: a}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: a, annotations: {cert-manager.io/inject-ca-from: default/a}}
webhooks: [{name: a, clientConfig: {service: {name: a}}}]
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: a, annotations: {cert-manager.io/inject-ca-from-secret: default/tls}}
spec: {conversion: {webhook: {clientConfig: {service: {name: a}}}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: a}
spec: {template: {spec: {containers: [{name: a}], volumes: [{name: a, secret: {secretName: tls}}]}}}
`

func convert(t *testing.T, server *fakeapi.Server, p *plan.Plan, yaml string) ([]*manifest.Object, error) {
	manifests := plan.Manifests{Namespace: "default", NeedsCertManager: true}
	return WithLocalCA(fakeapi.Patience(t), server.Client(), p, manifests, fakeapi.Objects(t, yaml))
}

func converted(t *testing.T, server *fakeapi.Server, p *plan.Plan, yaml string) []*manifest.Object {
	result, err := convert(t, server, p, yaml)
	fixture.Check(t, err)
	return result
}

func TestWebhooksTrustTheIssuedCertificate(t *testing.T) {
	result := converted(t, fakeapi.Start(t), &plan.Plan{Dir: t.TempDir()}, objects)
	fixture.Equal(t, len(result), 4)
	var secret corev1.Secret
	fixture.Check(t, result[0].Get(&secret))
	pair, err := tls.X509KeyPair(secret.Data["tls.crt"], secret.Data["tls.key"])
	fixture.Check(t, err)
	for _, o := range result[1:3] {
		bundle, err := base64.StdEncoding.DecodeString(o.Webhooks()[0].ClientConfig().CABundle)
		fixture.Check(t, err)
		roots := x509.NewCertPool()
		roots.AppendCertsFromPEM(bundle)
		_, err = pair.Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: "a.default.svc"})
		fixture.Check(t, err)
		fixture.Equal(t, len(o.GetAnnotations()), 0)
	}
}

func TestThePodRestartsOnlyForANewCertificate(t *testing.T) {
	server, p := fakeapi.Start(t), &plan.Plan{Dir: t.TempDir()}
	podDigest := func(p *plan.Plan, yaml string) string {
		return converted(t, server, p, yaml)[3].Text("spec", "template", "metadata", "annotations", digestAnnotation)
	}
	secret, err := manifest.Encode(converted(t, server, p, objects)[:1])
	fixture.Check(t, err)
	server.Create(string(secret))
	first := podDigest(p, objects)
	fixture.Equal(t, podDigest(p, objects), first)
	fixture.Lacks(t, podDigest(p, strings.Replace(objects, "[a.default.svc]", "[a.default.svc, b]", 1)), first)
	fixture.Lacks(t, podDigest(&plan.Plan{Dir: t.TempDir()}, objects), first)
}

func TestCertManagerKeepsItsWork(t *testing.T) {
	server := fakeapi.Start(t)
	toBeInstalled := &plan.Plan{Dir: t.TempDir(), CertManager: &plan.CertManager{}}
	fixture.Equal(t, converted(t, server, toBeInstalled, objects), fakeapi.Objects(t, objects))
	server.Create(fixture.CRD("Certificate", "cert-manager.io", "v1"))
	fixture.Equal(t, converted(t, server, &plan.Plan{Dir: t.TempDir()}, objects), fakeapi.Objects(t, objects))
}

func TestWhatTheLocalCACannotIssueIsSaid(t *testing.T) {
	server, p := fakeapi.Start(t), &plan.Plan{Dir: t.TempDir()}
	converted(t, server, p, strings.Replace(objects, "dnsNames:", "isCA: true, dnsNames:", 1))
	fixture.Contains(t, server.Log.String(), "Warning: Certificate a is not for a server")
	_, err := convert(t, server, p, strings.Replace(objects, "secretName: tls,", "", 1))
	fixture.Fails(t, err, "Certificate a", "no secretName")
}
