package deploy

import (
	"net/http"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fakeapi"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

const webhook = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: w, annotations: {cert-manager.io/inject-ca-from: a/b}}
webhooks: [{clientConfig: {caBundle: CA, service: {namespace: a, name: hooks}}}]
`

func TestAWebhookIsAskedUntilItsOwnServerAnswers(t *testing.T) {
	for name, last := range map[string]func(http.ResponseWriter){
		"its 404":                 func(w http.ResponseWriter) { http.Error(w, "404 page not found", http.StatusNotFound) },
		"the user may not ask it": func(w http.ResponseWriter) { fakeapi.Refuse(w, http.StatusForbidden, metav1.StatusReasonForbidden, "") },
	} {
		t.Run(name, func(t *testing.T) {
			c := start(t)
			c.Create(webhook)
			answers := make(chan func(http.ResponseWriter), 3)
			answers <- func(w http.ResponseWriter) {
				fakeapi.Refuse(w, http.StatusNotFound, metav1.StatusReasonNotFound, "no Service")
			}
			answers <- func(w http.ResponseWriter) { w.WriteHeader(http.StatusBadGateway) }
			answers <- last
			c.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
				isPing := strings.HasPrefix(r.URL.Path, "/api/v1/namespaces/a/services/https:hooks:443/proxy")
				if isPing {
					(<-answers)(w)
				}
				return isPing
			})
			fixture.Check(t, WaitForWebhooks(fakeapi.Patience(t), c.Client(), fakeapi.Objects(t, webhook)))
			fixture.Equal(t, len(answers), 0)
		})
	}
}

func TestAWaitForAWebhookSaysWhatIsMissing(t *testing.T) {
	c := start(t)
	c.Create(strings.Replace(webhook, "caBundle: CA, ", "", 1))
	err := WaitForWebhooks(c.GiveUpAt("/w"), c.Client(), fakeapi.Objects(t, webhook))
	fixture.Fails(t, err, "cert-manager has not put a CA into ValidatingWebhookConfiguration w")
	c.Create(webhook)
	err = WaitForWebhooks(c.GiveUpAt("/proxy/"), c.Client(), fakeapi.Objects(t, webhook))
	fixture.Fails(t, err, "the webhook Service a/hooks does not answer")
}
