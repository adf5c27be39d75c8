package deploy

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"slices"
	"time"

	"github.com/pkg/errors"
	corev1 "k8s.io/api/core/v1"

	"github.com/tilt-prepare/tilt-prepare/internal/cluster"
	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest/workload"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/digest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

const (
	// digestAnnotation restarts a pod whose certificate has changed, which the kubelet takes a minute to pass on.
	digestAnnotation = "tilt-prepare/certificate-digest"
	renewBefore      = 30 * 24 * time.Hour
	caKey            = "ca.crt"
)

// certificateSpec is the part of a Certificate's spec that the local CA follows, or must say that it does not.
type certificateSpec struct {
	SecretName  string   `json:"secretName"`
	CommonName  string   `json:"commonName"`
	DNSNames    []string `json:"dnsNames"`
	IPAddresses []string `json:"ipAddresses"`
	IsCA        bool     `json:"isCA"`
	Usages      []string `json:"usages"`
}

// ProviderSetsWithCA is deploy.ProviderSets for a cluster that may lack cert-manager. Every way to apply a provider goes
// through it.
func ProviderSetsWithCA(
	ctx context.Context, client *kube.Client, p *plan.Plan, provider *plan.Provider, objects []*manifest.Object,
) (early, late Set, err error) {
	objects, err = WithLocalCA(ctx, client, p, provider.Manifests, objects)
	if err != nil {
		return early, late, err
	}
	early, late = ProviderSets(workdir.Dir(p.Dir), provider, objects)
	return early, late, nil
}

// WithLocalCA returns the objects to apply. If cert-manager is needed but neither there nor to be installed, each
// Certificate becomes its Secret, the CA goes where it was to be injected, and cert-manager's other kinds are left out.
func WithLocalCA(ctx context.Context, client *kube.Client, p *plan.Plan, manifests plan.Manifests,
	objects []*manifest.Object) ([]*manifest.Object, error) {
	if p.CertManager != nil || !manifests.NeedsCertManager {
		return objects, nil
	}
	if crd, err := client.Metadata(ctx, manifest.CertificateCRD()); crd != nil || err != nil {
		return objects, err
	}

	ca, err := cluster.LoadCA(ctx, workdir.Dir(p.Dir).CA(), time.Now())
	if err != nil {
		return nil, err
	}
	return IssueCertificates(ctx, client, ca, manifests.Namespace, objects)
}

// IssueCertificates returns the objects with a CA in cert-manager's place. namespace is for those that name none.
func IssueCertificates(ctx context.Context, client *kube.Client, ca *cluster.LocalCA, namespace string, objects []*manifest.Object) ([]*manifest.Object, error) {
	var kept []*manifest.Object
	// issued maps the NAMESPACE/NAME of each Secret to its certificate.
	issued := map[string]string{}
	for _, o := range objects {
		if o.Ref().Is(manifest.CertManagerGroup, "Certificate") {
			secret, err := secretFor(ctx, client, ca, o, cmp.Or(o.GetNamespace(), namespace))
			if err != nil {
				return nil, errors.Wrap(err, o.Ref().String())
			}
			issued[secret.GetNamespace()+"/"+secret.GetName()] = secret.Text("data", corev1.TLSCertKey)
			kept = append(kept, secret)
		} else if o.Group() != manifest.CertManagerGroup {
			kept = append(kept, o)
		}
	}

	for _, o := range kept {
		injectCA(o, ca, issued)
	}
	return kept, annotatePods(kept, namespace, issued)
}

// secretFor returns a Certificate's Secret. It keeps the certificate that the cluster has, while that is good.
func secretFor(ctx context.Context, client *kube.Client, ca *cluster.LocalCA, o *manifest.Object,
	namespace string) (*manifest.Object, error) {
	var spec certificateSpec
	if err := o.Get(&spec, "spec"); err != nil {
		return nil, err
	}
	hosts := slices.Concat(spec.DNSNames, spec.IPAddresses)
	if len(hosts) == 0 {
		hosts = []string{cmp.Or(spec.CommonName, o.GetName())}
	}
	if spec.SecretName == "" {
		return nil, errors.New("it has no secretName; give it one")
	}
	if spec.IsCA || slices.Contains(spec.Usages, "client auth") {
		const fix = "if that matters, set deploy_cert_manager: true"
		fmt.Fprintf(client.Log, "Warning: %s is not for a server, as all of the local CA's are; %s\n", o.Ref(), fix)
	}

	// A certificate that still serves is kept, so that no pod restarts.
	ref := manifest.CoreRef("Secret", namespace, spec.SecretName)
	var live corev1.Secret
	if _, err := client.Get(ctx, ref, &live); err != nil {
		return nil, err
	}
	certificate, key := live.Data[corev1.TLSCertKey], live.Data[corev1.TLSPrivateKeyKey]
	if !bytes.Equal(live.Data[caKey], ca.PEM()) || !serves(certificate, key, hosts) {
		var err error
		certificate, key, err = ca.Issue(time.Now(), hosts...)
		if err != nil {
			return nil, err
		}
		fmt.Fprintf(client.Log, "The local CA issues %s, in place of cert-manager.\n", o.Ref())
	}

	secret := ref.Empty()
	secret.SetLabels(o.GetLabels())
	secret.Set(corev1.SecretTypeTLS, "type")
	secret.Set(map[string][]byte{corev1.TLSCertKey: certificate, corev1.TLSPrivateKeyKey: key, caKey: ca.PEM()}, "data")
	return secret, nil
}

// serves reports whether a certificate and its key are good for all the hosts, for some time yet.
func serves(certificate, key []byte, hosts []string) bool {
	pair, err := tls.X509KeyPair(certificate, key)
	if err != nil || time.Until(pair.Leaf.NotAfter) < renewBefore {
		return false
	}
	return !slices.ContainsFunc(hosts, func(host string) bool { return pair.Leaf.VerifyHostname(host) != nil })
}

// injectCA does what an object's annotations ask of cert-manager.
func injectCA(o *manifest.Object, ca *cluster.LocalCA, issued map[string]string) {
	annotations := o.GetAnnotations()
	if annotations[manifest.InjectFromCertificate] == "" && issued[annotations[manifest.InjectFromSecret]] == "" {
		return
	}
	bundle := base64.StdEncoding.EncodeToString(ca.PEM())
	for _, webhook := range o.Webhooks() {
		webhook.Set(bundle, "clientConfig", "caBundle")
	}
	if o.Ref().Is("apiregistration.k8s.io", "APIService") {
		o.Set(bundle, "spec", "caBundle")
	}
	o.Remove("metadata", "annotations", manifest.InjectFromCertificate)
	o.Remove("metadata", "annotations", manifest.InjectFromSecret)
}

// annotatePods marks each pod with the certificates that it mounts.
func annotatePods(objects []*manifest.Object, namespace string, issued map[string]string) error {
	containers, err := workload.All(objects)
	for _, c := range containers {
		var mounted []string
		for _, volume := range c.Pod.Spec.Volumes {
			if volume.Secret != nil {
				mounted = append(mounted, issued[cmp.Or(c.Object.GetNamespace(), namespace)+"/"+volume.Secret.SecretName])
			}
		}
		if cmp.Or(mounted...) != "" {
			c.Object.Set(digest.Of(mounted), "spec", "template", "metadata", "annotations", digestAnnotation)
		}
	}
	return err
}
