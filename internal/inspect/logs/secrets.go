package logs

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/pkg/errors"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/redact"
)

// allSecrets selects the Secrets of all namespaces but Helm's records, which are large and compressed.
var allSecrets = kube.Selection{Resource: corev1.SchemeGroupVersion.WithResource("secrets"), Fields: "type!=helm.sh/release.v1"}

// watchAgainAfter is the pause before a watch that has ended is started again.
const watchAgainAfter = 2 * time.Second

// ReadSecrets adds the credentials in a cluster's Secrets to those that are masked. A controller may log any Secret
// that it can read, whoever has made it. It does not wait for a cluster that is down.
func ReadSecrets(ctx context.Context, client *kube.Client, secrets *redact.Secrets) {
	if errors.Is(client.AskReady(ctx), context.DeadlineExceeded) {
		return
	}
	err := kube.Each(ctx, client, allSecrets, func(secret corev1.Secret) { addSecret(secrets, secret) })
	warnIfForbidden(client, err)
}

// PublishSecrets keeps the fingerprints of a cluster's Secrets in a file, until the context ends. Each process that
// follows the file then masks them, even once they are deleted.
func PublishSecrets(ctx context.Context, client *kube.Client, file redact.SharedFile) {
	var secrets redact.Secrets
	secrets.Share(file)

	// One write covers all the changes that have come during the write before.
	changed := make(chan struct{}, 1)
	var publisher sync.WaitGroup
	publisher.Go(func() {
		for range changed {
			secrets.Publish(ctx)
		}
	})
	defer publisher.Wait()
	defer close(changed)

	take := func(_ watch.EventType, object *unstructured.Unstructured) {
		var secret corev1.Secret
		if runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &secret) == nil {
			addSecret(&secrets, secret)
		}
		select {
		case changed <- struct{}{}:
		default:
		}
	}

	watching, stop := context.WithCancel(ctx)
	defer stop()
	wait.UntilWithContext(watching, func(ctx context.Context) {
		if warnIfForbidden(client, client.Watch(ctx, allSecrets, take)) {
			stop()
		}
	}, watchAgainAfter)
}

func addSecret(secrets *redact.Secrets, secret corev1.Secret) {
	for key, value := range secret.Data {
		secrets.AddData(key, string(value))
	}
}

// warnIfForbidden reports whether the user may not read Secrets. Other failures mean that the cluster is down.
func warnIfForbidden(client *kube.Client, err error) bool {
	if !apierrors.IsForbidden(err) {
		return false
	}
	fmt.Fprintf(client.Log, "Warning: you may not list the Secrets of %s, so logs mask only the credentials that the settings give.\n", client.Name)
	return true
}
