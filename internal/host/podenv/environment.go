package podenv

import (
	"cmp"
	"context"
	"os"
	"runtime"
	"strconv"
	"strings"

	"github.com/pkg/errors"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// environment returns the container's variables, as the kubelet would resolve them.
func (p *Pod) environment(ctx context.Context) (map[string]string, error) {
	variables := map[string]string{}
	for _, source := range p.Container.EnvFrom {
		var data map[string][]byte
		var err error
		if ref := source.SecretRef; ref != nil {
			data, err = p.data(ctx, "Secret", ref.Name, ref.Optional)
		} else if ref := source.ConfigMapRef; ref != nil {
			data, err = p.data(ctx, "ConfigMap", ref.Name, ref.Optional)
		}
		if err != nil {
			return nil, err
		}
		for key, value := range data {
			variables[source.Prefix+key] = string(value)
		}
	}
	for _, variable := range p.Container.Env {
		value, found, err := expand(variable.Value, variables), true, error(nil)
		if variable.ValueFrom != nil {
			value, found, err = p.valueFrom(ctx, variable.ValueFrom)
		}
		if err != nil {
			return nil, errors.Wrapf(err, "the variable %s", variable.Name)
		}
		if found {
			variables[variable.Name] = value
		}
	}
	return variables, nil
}

func (p *Pod) valueFrom(ctx context.Context, source *corev1.EnvVarSource) (value string, found bool, err error) {
	switch {
	case source.SecretKeyRef != nil:
		return p.key(ctx, "Secret", source.SecretKeyRef.Name, source.SecretKeyRef.Key, source.SecretKeyRef.Optional)
	case source.ConfigMapKeyRef != nil:
		return p.key(ctx, "ConfigMap", source.ConfigMapKeyRef.Name, source.ConfigMapKeyRef.Key, source.ConfigMapKeyRef.Optional)
	case source.FieldRef != nil:
		return p.field(source.FieldRef.FieldPath), true, nil
	case source.ResourceFieldRef != nil:
		value, found := p.resource(source.ResourceFieldRef)
		return value, found, nil
	}
	return "", false, errors.New("its valueFrom cannot be resolved on the host; set `run: pod` for this provider")
}

func (p *Pod) key(ctx context.Context, kind, name, key string, optional *bool) (string, bool, error) {
	data, err := p.data(ctx, kind, name, optional)
	value, found := data[key]
	if err == nil && !found && !*cmp.Or(optional, new(false)) {
		err = errors.Errorf("the %s %s has no key %q; add it", kind, name, key)
	}
	return string(value), found, err
}

// data reads a Secret or a ConfigMap from the cluster.
func (p *Pod) data(ctx context.Context, kind, name string, optional *bool) (map[string][]byte, error) {
	ref := manifest.CoreRef(kind, p.Controller.Namespace, name)
	var secret corev1.Secret
	var configMap corev1.ConfigMap
	into := map[string]any{"Secret": &secret, "ConfigMap": &configMap}[kind]
	found, err := p.Client.Get(ctx, ref, into)
	if err == nil && !found && !*cmp.Or(optional, new(false)) {
		err = errors.Errorf("the controller needs %s, which does not exist; create it, and restart this resource", ref)
	}
	data := map[string][]byte{}
	for key, value := range secret.Data {
		data[key] = value
		p.Secrets.Add(string(value))
	}
	for key, value := range configMap.BinaryData {
		data[key] = value
	}
	for key, value := range configMap.Data {
		data[key] = []byte(value)
	}
	return data, err
}

// PodName returns the name that a controller is told its pod has.
func PodName(controller *plan.Controller) string { return controller.Name + "-host" }

// field answers for a pod that does not exist.
func (p *Pod) field(path string) string {
	template := p.Container.Pod
	kind, key, _ := strings.Cut(strings.TrimSuffix(path, "']"), "['")
	switch kind {
	case "metadata.name":
		return PodName(p.Controller)
	case "metadata.namespace":
		return p.Controller.Namespace
	case "metadata.uid":
		return "00000000-0000-0000-0000-000000000000"
	case "metadata.labels":
		return template.Labels[key]
	case "metadata.annotations":
		return template.Annotations[key]
	case "spec.serviceAccountName":
		return p.Container.ServiceAccount()
	case "spec.nodeName":
		name, _ := os.Hostname() // Without one, the name is empty.
		return name
	}
	// The remaining fields are the pod's and the node's addresses.
	return ipFor(p.Address, ownAddresses())
}

// resource answers from the manifests. Without a limit there, the variable is left unset, except for the cores.
func (p *Pod) resource(selector *corev1.ResourceFieldSelector) (string, bool) {
	section, name, _ := strings.Cut(selector.Resource, ".")
	list := map[string]corev1.ResourceList{"limits": p.Container.Resources.Limits, "requests": p.Container.Resources.Requests}[section]
	quantity, found := list[corev1.ResourceName(name)]
	if !found && name == "cpu" {
		quantity, found = *resource.NewQuantity(int64(runtime.NumCPU()), resource.DecimalSI), true
	}
	divisor := cmp.Or(selector.Divisor.MilliValue(), 1000)
	return strconv.FormatInt((quantity.MilliValue()+divisor-1)/divisor, 10), found
}

// expand replaces $(VAR) and $$ as the kubelet does. An unknown variable stays as it is.
func expand(text string, variables map[string]string) string {
	var out strings.Builder
	for {
		before, after, found := strings.Cut(text, "$")
		out.WriteString(before)
		if !found {
			return out.String()
		}
		name, rest, closed := strings.Cut(strings.TrimPrefix(after, "("), ")")
		value, known := variables[name]
		switch {
		case !strings.HasPrefix(after, "(") || !closed:
			value, rest = "$", strings.TrimPrefix(after, "$")
		case !known:
			value = "$(" + name + ")"
		}
		out.WriteString(value)
		text = rest
	}
}
