package logs

import (
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/redact"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fakeapi"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

func encoded(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func TestTheClustersSecretsAreMaskedInEachProcessThatFollowsThem(t *testing.T) {
	api := fakeapi.Start(t)
	api.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"type": "DELETED", "object": {"apiVersion": "v1", "kind": "Secret", "data": {"value": %q, "region": %q}}}`, encoded("hunter2-cloud"), encoded("north-east-1"))
		w.(http.Flusher).Flush()
		<-r.Context().Done()
		return true
	})
	file := redact.SharedFile{Path: t.TempDir() + "/secrets.json", Lock: t.TempDir() + "/lock"}
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		PublishSecrets(ctx, api.Client(), file)
	}()

	var follower redact.Secrets
	follower.Follow(file.Path)
	fixture.Eventually(t, "the Secret is masked", func() bool { return follower.Hide(encoded("hunter2-cloud")) == redact.Mask })
	fixture.Equal(t, follower.Hide("hunter2-cloud in north-east-1"), redact.Mask+" in north-east-1")
	cancel()
	<-ended
	fixture.Lacks(t, fixture.Read(t, file.Path), "hunter2", encoded("hunter2-cloud"))
}

func TestAUserWhoMayNotListSecretsIsTold(t *testing.T) {
	api := fakeapi.Start(t)
	api.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
		fakeapi.Refuse(w, http.StatusForbidden, metav1.StatusReasonForbidden, "no")
		return true
	})
	var log strings.Builder
	client := api.Client()
	client.Log = &log
	ReadSecrets(t.Context(), client, &redact.Secrets{})
	PublishSecrets(t.Context(), client, redact.SharedFile{})
	fixture.Equal(t, strings.Count(log.String(), "you may not list the Secrets"), 2)
}

func TestAStoredLineKeepsItsKeysAndNames(t *testing.T) {
	var secrets redact.Secrets
	secrets.Add("controller", "workload", "response")
	var shown strings.Builder
	log := Store(t.TempDir()+"/a.log", &secrets, &shown)
	_, err := io.WriteString(log, "I"+klog+`"got workload" controller="cluster" name="workload" response="a response"`+"\n")
	fixture.Check(t, err)
	fixture.Check(t, log.Close())

	entry := parse(strings.TrimSpace(shown.String()))
	fixture.Contains(t, entry.String(), `got [hidden]  controller=cluster  name=workload  response="a [hidden]"`)
}

func TestSecretsAreReadFromASlowServer(t *testing.T) {
	t.Parallel()
	api := fakeapi.Start(t)
	api.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		if !strings.HasSuffix(r.URL.Path, "/secrets") {
			return false
		}
		time.Sleep(kube.QuickTimeout + 200*time.Millisecond)
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"apiVersion": "v1", "kind": "SecretList", "items": [{"data": {"password": %q}}]}`, encoded("hunter2-cloud"))
		return true
	})

	var secrets redact.Secrets
	ReadSecrets(t.Context(), api.Client(), &secrets)
	fixture.Equal(t, secrets.Hide("hunter2-cloud"), redact.Mask)
}
