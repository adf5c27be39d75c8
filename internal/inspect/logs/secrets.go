package logs

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/redact"
)

// allSecrets selects the Secrets of all namespaces but Helm's records, which are large and compressed.
var allSecrets = "/api/v1/secrets?fieldSelector=" + url.QueryEscape("type!=helm.sh/release.v1")

// watchAgainAfter is the pause before a watch that has ended is started again.
const watchAgainAfter = 2 * time.Second

// ReadSecrets adds the credentials in a cluster's Secrets to those that are masked. A controller may log any Secret
// that it can read, whoever has made it. It does not wait for a cluster that is down.
func ReadSecrets(ctx context.Context, client *kube.Client, secrets *redact.Secrets) {
	for next := ""; ; {
		var page corev1.SecretList
		limited, cancel := context.WithTimeout(ctx, kube.QuickTimeout)
		data, err := client.Raw(limited, allSecrets+"&limit=200&continue="+url.QueryEscape(next))
		cancel()
		if err != nil || json.Unmarshal(data, &page) != nil {
			warnIfForbidden(client, err)
			return
		}

		for _, secret := range page.Items {
			addSecret(secrets, secret)
		}
		next = page.Continue
		if next == "" {
			return
		}
	}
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

	for ctx.Err() == nil {
		err := watchSecrets(ctx, client, func(secret corev1.Secret) {
			addSecret(&secrets, secret)
			select {
			case changed <- struct{}{}:
			default:
			}
		})
		if warnIfForbidden(client, err) {
			return
		}
		select {
		case <-ctx.Done():
		case <-time.After(watchAgainAfter):
		}
	}
}

// watchSecrets calls a function with each Secret, and then with each change, until the watch ends.
func watchSecrets(ctx context.Context, client *kube.Client, take func(corev1.Secret)) error {
	body, err := client.Stream(ctx, allSecrets+"&watch=true")
	if err != nil {
		return err
	}
	defer body.Close()

	for decoder := json.NewDecoder(body); ; {
		var event struct{ Object corev1.Secret }
		if err := decoder.Decode(&event); err != nil {
			return err
		}
		take(event.Object)
	}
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
