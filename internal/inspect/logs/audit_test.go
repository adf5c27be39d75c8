package logs

import (
	"testing"
	"time"

	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

func TestALineGivesTheAccessAndItsMarker(t *testing.T) {
	at := time.Date(2026, 1, 2, 3, 4, 5, 6000, time.UTC)
	for _, c := range []struct {
		verb, uri string
		want      kube.Access
		marker    string
	}{
		{"get", "/api/v1/namespaces/a/secrets/b?timeout=1s", kube.Access{Resource: "secrets", Namespace: "a", Name: "b"}, `groups="",resources=secrets,verbs=get`},
		{"watch", "/apis/x.io/v1/things?watch=true", kube.Access{Group: "x.io", Resource: "things"}, "groups=x.io,resources=things,verbs=get;list;watch"},
		{
			"patch", "/apis/x.io/v1/namespaces/a/things/b/status",
			kube.Access{Group: "x.io", Resource: "things", Namespace: "a", Name: "b", Subresource: "status"}, "groups=x.io,resources=things/status,verbs=patch",
		},
		{"get", "/api/v1/namespaces/a", kube.Access{Resource: "namespaces", Name: "a"}, `groups="",resources=namespaces,verbs=get`},
		{
			"update", "/api/v1/namespaces/a/finalize",
			kube.Access{Resource: "namespaces", Name: "a", Subresource: "finalize"}, `groups="",resources=namespaces/finalize,verbs=update`,
		},
		{"get", "/metrics", kube.Access{Path: "/metrics"}, "urls=/metrics,verbs=get"},
	} {
		request, isRequest := parseAuditLine(fixture.AuditLine(at, "me", c.verb, c.uri, 403))
		c.want.User, c.want.Verb = "me", c.verb
		fixture.Equal(t, isRequest && request.At.Equal(at) && request.Code == 403, true)
		fixture.Equal(t, request.Access, c.want)
		fixture.Equal(t, request.Marker(), "// +kubebuilder:rbac:"+c.marker)
	}
}

func TestOnlyWhatWasStoredIsAWrite(t *testing.T) {
	const uri = "/api/v1/namespaces/a/secrets/b"
	for line, isWrite := range map[string]bool{
		fixture.AuditLine(time.Now(), "me", "patch", uri, 200):               true,
		fixture.AuditLine(time.Now(), "me", "patch", uri, 409):               false,
		fixture.AuditLine(time.Now(), "me", "patch", uri+"?dryRun=All", 200): false,
		fixture.AuditLine(time.Now(), "me", "get", uri, 200):                 false,
		fixture.AuditLine(time.Now(), "me", "patch", uri, 200)[:90]:          false,
		"": false,
	} {
		request, _ := parseAuditLine(line)
		fixture.Equal(t, request.IsWrite(), isWrite)
	}
}
