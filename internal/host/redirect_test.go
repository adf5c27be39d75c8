package host

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fakeapi"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

func TestOnlyWhatCallsTheControllerIsRedirected(t *testing.T) {
	to := redirection{provider: "a", services: []string{"a-system/a"}, server: "https://host:2", bundle: "new"}
	for _, c := range []struct{ before, config, want string }{
		{"", "service: {namespace: a-system, name: a, path: /p}", "https://host:2/p"},
		{"", "service: {namespace: a-system, name: b}", ""},
		{"", "url: 'https://host:1/p'", ""},
		{"https://host:1", "url: 'https://host:1/p'", "https://host:2/p"},
		{"https://host:1", "url: 'https://host:11/p'", ""},
		{"https://host:2", "url: 'https://host:2', caBundle: old", "https://host:2"},
		{"https://host:2", "url: 'https://host:2', caBundle: new", ""},
	} {
		o := fakeapi.Objects(t, "{apiVersion: runtime.cluster.x-k8s.io/v1beta2, kind: ExtensionConfig, metadata: {name: a}, spec: {clientConfig: {"+c.config+"}}}")[0]
		o.SetAnnotation(to.annotation(), c.before)
		if fixture.Equal(t, to.change(o), c.want != ""); c.want != "" {
			fixture.Equal(t, o.Text("spec", "clientConfig", "url")+" "+o.Text("spec", "clientConfig", "caBundle"), c.want+" new")
		}
	}
}

func TestAnyProvidersNameGivesNamesThatKubernetesAllows(t *testing.T) {
	for _, provider := range []string{"a", "_My Provider_", strings.Repeat("long", 100)} {
		to := redirection{provider: provider}
		fixture.Equal(t, append(validation.IsDNS1123Subdomain(to.name()), validation.IsQualifiedName(to.annotation())...), nil)
	}
}
