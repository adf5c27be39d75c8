package manifest

// Annotations that name where cert-manager takes the CA for an object's webhooks from.
const (
	InjectFromCertificate = "cert-manager.io/inject-ca-from"
	InjectFromSecret      = "cert-manager.io/inject-ca-from-secret"
)

// InjectCAAnnotations ask cert-manager, or the core, to fill in a caBundle.
var InjectCAAnnotations = []string{InjectFromCertificate, InjectFromSecret, "runtime.cluster.x-k8s.io/inject-ca-from-secret"}

// ClientConfig says how a webhook or a runtime extension is called.
type ClientConfig struct {
	URL      string            `json:"url,omitempty"`
	Service  *ServiceReference `json:"service,omitempty"`
	CABundle string            `json:"caBundle,omitempty"`
}

// ServiceReference names the Service behind a webhook.
type ServiceReference struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Path      string `json:"path,omitempty"`
	Port      int32  `json:"port,omitempty"`
}

// Webhooks returns the parts of an object that hold a clientConfig. Changing one changes the object.
func (o *Object) Webhooks() []*Object {
	var parts []any
	spec, _ := o.Object["spec"].(map[string]any)
	switch ref := o.Ref(); {
	case ref.IsAdmissionWebhook():
		parts, _ = o.Object["webhooks"].([]any)
	case ref.IsExtensionConfig():
		parts = []any{spec}
	case ref.IsCRD():
		conversion, _ := spec["conversion"].(map[string]any)
		parts = []any{conversion["webhook"]}
	}
	var webhooks []*Object
	for _, part := range parts {
		if fields, _ := part.(map[string]any); fields["clientConfig"] != nil {
			webhook := &Object{}
			webhook.Object = fields
			webhooks = append(webhooks, webhook)
		}
	}
	return webhooks
}

// ClientConfig returns the clientConfig of a part that Webhooks returned. A malformed one is empty here, and is
// reported by the API server.
func (o *Object) ClientConfig() ClientConfig {
	var config ClientConfig
	if o.Get(&config, "clientConfig") != nil {
		return ClientConfig{}
	}
	return config
}
