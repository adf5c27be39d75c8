package endpoint

import (
	"context"
	"crypto/rand"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/pkg/errors"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
)

// CheckReach finds out whether the API server can call this machine. It registers, for a moment, a webhook that
// matches only a ConfigMap of its own and cannot refuse anything, and creates that ConfigMap as a dry run.
func CheckReach(ctx context.Context, client *kube.Client, address string) error {
	// Like a controller's webhook server, it listens on all addresses.
	listener, err := (&net.ListenConfig{}).Listen(ctx, "tcp", ":0")
	if err != nil {
		return err
	}
	defer listener.Close()

	called := make(chan struct{})
	go func() {
		if connection, err := listener.Accept(); err == nil {
			close(called)
			_ = connection.Close() // Nothing is lost if that fails.
		}
	}()

	name := "tilt-prepare-doctor-" + strings.ToLower(rand.Text()[:8])
	webhook := reachWebhook(name, "https://"+net.JoinHostPort(address, strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)))
	registered, err := client.Apply(ctx, webhook)
	if err != nil {
		return err
	}
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
		defer cancel()
		_, _ = client.Delete(ctx, webhook.Ref(), registered.UID) // One that is left matches nothing.
	}()

	trigger := manifest.CoreRef("ConfigMap", "default", name).Empty()
	trigger.SetLabel(name, "")
	// The API server takes a moment to notice a new webhook.
	for range 4 {
		if err := client.DryRunCreate(ctx, trigger); err != nil {
			return err
		}
		select {
		case <-called:
			return nil
		case <-time.After(300 * time.Millisecond):
		}
	}
	return errors.Errorf("the API server cannot reach this machine at %s, so webhooks on the host would fail", address)
}

func reachWebhook(name, url string) *manifest.Object {
	return manifest.New(admissionv1.ValidatingWebhookConfiguration{
		TypeMeta:   metav1.TypeMeta{APIVersion: "admissionregistration.k8s.io/v1", Kind: "ValidatingWebhookConfiguration"},
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Webhooks: []admissionv1.ValidatingWebhook{{
			Name:                    "doctor.tilt-prepare.invalid",
			ClientConfig:            admissionv1.WebhookClientConfig{URL: &url},
			ObjectSelector:          &metav1.LabelSelector{MatchLabels: map[string]string{name: ""}},
			FailurePolicy:           new(admissionv1.Ignore),
			SideEffects:             new(admissionv1.SideEffectClassNone),
			TimeoutSeconds:          new(int32(2)),
			AdmissionReviewVersions: []string{"v1"},
			Rules: []admissionv1.RuleWithOperations{{
				Operations: []admissionv1.OperationType{admissionv1.Create},
				Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"configmaps"}},
			}},
		}},
	})
}
