package prepare

import (
	"strings"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

func TestAWebhookWhoseServiceIsMissing(t *testing.T) {
	const client = "{service: {namespace: gates, name: guard}}"
	const admission = "---\n{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: checks}, " +
		"webhooks: [{name: one, clientConfig: " + client + "}, {name: two, clientConfig: " + client + "}]}\n"
	const service = "---\n{apiVersion: v1, kind: Service, metadata: {namespace: gates, name: guard}}\n"
	const converts = "  conversion: {strategy: Webhook, webhook: {clientConfig: " + client + "}}\n"
	crd := fixture.CRD("Gate", "example.com", "v1")
	conversion := crd + "  - {name: v2, served: true, storage: false}\n" + converts

	for name, test := range map[string]struct {
		objects, settings, files string
		warnings                 int
	}{
		"admission":           {objects: admission, warnings: 1},
		"conversion":          {objects: conversion, warnings: 1},
		"both, twice":         {objects: admission + conversion, files: more("b", admission), warnings: 1},
		"another namespace":   {objects: admission + strings.Replace(service, "gates", "yard", 1), warnings: 1},
		"unrelated Starlark":  {objects: admission, files: "-- tilt.d/mine --\nlocal_resource('a', 'true') # k8s_yaml('a')\n", warnings: 1},
		"a foreign Tiltfile":  {objects: admission, files: "-- Tiltfile --\nk8s_yaml('a')\n", warnings: 1},
		"its own":             {objects: admission + service},
		"nothing to convert":  {objects: crd + converts},
		"a URL":               {objects: strings.ReplaceAll(admission, client, "{url: 'https://example.com'}")},
		"another provider's":  {objects: admission, files: more("b", service)},
		"a provider's broken": {objects: admission, files: more("b", "{")},
		"the user's":          {objects: admission, files: "-- tilt.d/mine --\nk8s_yaml('guard.yaml')\n"},
		"an addon's": {
			objects: admission, settings: "additional_kustomizations: {extra: extra}",
			files: "-- extra/kustomization.yaml --\nresources: [s.yaml]\n-- extra/s.yaml --\n" + service,
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir := fixture.Dir(t, fixture.Provider("a"), fixture.Provider("b"), fixture.Settings(test.settings, "a", "b"),
				more("a", test.objects), test.files)

			// The second run takes the providers from the cache.
			for range 2 {
				fixture.Equal(t, strings.Count(warnings(attempt(t, dir)), "the Service gates/guard, which is not in the manifests"), test.warnings)
			}
		})
	}
}
