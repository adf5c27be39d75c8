package exercise

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/pkg/errors"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
)

var conversionIsLossless = expectation{
	text: "an object that is read and written back in another version keeps its fields",
	fix: "have a conversion webhook keep what the other version lacks in an annotation, and restore it; " +
		"see MarshalData and UnmarshalData in Cluster API's util/conversion",
}

// convertible returns the CRDs of the life's providers that serve several versions.
func (r *run) convertible() (crds []*crd) {
	involved := r.life.involved(r.providers)
	for _, each := range r.providers.crds {
		if slices.Contains(involved, each.provider) && len(each.served()) > 1 {
			crds = append(crds, each)
		}
	}
	slices.SortFunc(crds, func(a, b *crd) int { return strings.Compare(a.Metadata.Name, b.Metadata.Name) })
	return crds
}

func (r *run) needsVersions() string {
	if len(r.convertible()) == 0 {
		return "no kind has a second version"
	}
	return ""
}

// served returns the versions that objects can be in.
func (c *crd) served() []manifest.CRDVersion {
	return slices.DeleteFunc(slices.Clone(c.Spec.Versions), func(v manifest.CRDVersion) bool { return !v.Served && !v.Storage })
}

// convert sends objects through each other version and back. It calls the conversion webhooks itself, and so stores nothing.
// Besides the life's objects it sends a sample for each field of each spec, since a template sets only a few.
func (r *run) convert(ctx context.Context) (string, error) {
	r.doing("sent each object, and a sample of each field, through each other version and back")
	now, err := r.look(ctx, true)
	if err != nil {
		return "", err
	}

	fields := 0
	for _, shipped := range r.convertible() {
		c, err := r.newConverter(ctx, shipped)
		if err != nil {
			return "", err
		}

		var problems []problem
		var model any
		for _, o := range slices.Concat(r.life.objects, now.objects) {
			if r.providers.crdOf(o.Ref()) == shipped {
				problems, model = append(problems, c.tryObject(ctx, o)...), o.Object["spec"]
			}
		}
		lost, tried, untried := c.trySamples(ctx, r.life.rendered.Namespace(), model)
		if ctx.Err() != nil {
			return "", context.Cause(ctx)
		}
		if len(untried) > 0 {
			r.addLack(fmt.Sprintf("the conversion of %s of %s, such as %s, since the webhook takes no sample of them",
				count(len(untried), "field", "fields"), c.Spec.Names.Kind, untried[0]))
		}

		fields += tried
		if err := r.addFinding(ctx, conversionIsLossless, slices.Concat(problems, lost)); err != nil {
			return "", err
		}
		r.clock.waitFor("the conversion webhooks have not yet converted every sample")
	}
	return count(len(r.convertible()), "kind", "kinds") + ", " + count(fields, "field", "fields"), nil
}

// converter converts the objects of one CRD as the API server would.
type converter struct {
	*crd
	// call is nil if the CRD has no webhook.
	call func(ctx context.Context, review, into *conversionReview) error
}

// conversionReview is Kubernetes' ConversionReview.
type conversionReview struct {
	metav1.TypeMeta
	Request struct {
		UID               string             `json:"uid"`
		DesiredAPIVersion string             `json:"desiredAPIVersion"`
		Objects           []*manifest.Object `json:"objects"`
	} `json:"request"`
	Response struct {
		ConvertedObjects []*manifest.Object
		Result           metav1.Status
	} `json:"response,omitzero"`
}

// newConverter returns the converter of a CRD. Only the cluster's copy of it says how its webhook is reached.
func (r *run) newConverter(ctx context.Context, shipped *crd) (*converter, error) {
	var live struct {
		Spec struct {
			Conversion struct {
				Webhook *struct {
					ClientConfig admissionv1.WebhookClientConfig
				}
			}
		}
	}
	c := &converter{crd: shipped}
	if _, err := r.client.Get(ctx, manifest.CRDRef(shipped.Metadata.Name), &live); err != nil || live.Spec.Conversion.Webhook == nil {
		return c, err
	}

	config := live.Spec.Conversion.Webhook.ClientConfig
	if service := config.Service; service != nil {
		address := fmt.Sprintf("/api/v1/namespaces/%s/services/https:%s:%d/proxy%s",
			service.Namespace, service.Name, *cmp.Or(service.Port, new(int32(443))), *cmp.Or(service.Path, new("/")))
		c.call = func(ctx context.Context, review, into *conversionReview) error {
			return r.client.PostOnce(ctx, address, review, into)
		}
		return c, nil
	}

	// The cluster's name for this machine need not be one that the machine knows itself by.
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: x509.NewCertPool()}}
	transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(config.CABundle)
	transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		_, port, _ := net.SplitHostPort(address) // The transport always gives both.
		return (&net.Dialer{}).DialContext(ctx, network, net.JoinHostPort("127.0.0.1", port))
	}
	c.call = func(ctx context.Context, review, into *conversionReview) error {
		return post(ctx, &http.Client{Transport: transport}, *config.URL, review, into)
	}
	return c, nil
}

func post(ctx context.Context, client *http.Client, url string, body, into any) error {
	data, err := json.Marshal(body)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(data))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return errors.Errorf("the webhook answers %s", response.Status)
	}
	return json.NewDecoder(response.Body).Decode(into)
}

// to returns an object in a version, without the fields that its schema lacks.
func (c *converter) to(ctx context.Context, o *manifest.Object, version manifest.CRDVersion) (*manifest.Object, error) {
	apiVersion := c.Spec.Group + "/" + version.Name
	if c.call == nil {
		o = o.Copy()
		o.SetAPIVersion(apiVersion)
	} else {
		review, answer := &conversionReview{}, &conversionReview{}
		review.TypeMeta = metav1.TypeMeta{APIVersion: "apiextensions.k8s.io/v1", Kind: "ConversionReview"}
		review.Request.UID, review.Request.DesiredAPIVersion, review.Request.Objects = rand.Text(), apiVersion, []*manifest.Object{o}
		if err := c.call(ctx, review, answer); err != nil {
			return nil, err
		}
		if len(answer.Response.ConvertedObjects) != 1 {
			return nil, errors.New(cmp.Or(answer.Response.Result.Message, "the webhook returns no object"))
		}
		o = answer.Response.ConvertedObjects[0]
	}

	for _, part := range []string{"spec", "status"} {
		prune(version.Schema.OpenAPIV3Schema.Properties[part], o.Object[part])
	}
	return o, nil
}

// roundTrip returns the paths that an object loses on its way through another version and back.
func (c *converter) roundTrip(ctx context.Context, o *manifest.Object, from, through manifest.CRDVersion) (lost []string, _ error) {
	there, err := c.to(ctx, o, through)
	if err != nil {
		return nil, err
	}
	back, err := c.to(ctx, there, from)
	if err != nil {
		return nil, err
	}

	factsOf := func(o *manifest.Object) facts {
		return (&snapshot{objects: []*manifest.Object{o}}).content(func(manifest.Ref) bool { return true })
	}
	was, is := factsOf(o), factsOf(back)
	gained := is.without(was)
	for _, each := range was.without(is) {
		isRespelt := func(other fact) bool { return other.path == each.path && isSameAmount(other.value, each.value) }
		if !slices.ContainsFunc(gained, isRespelt) {
			lost = append(lost, each.path)
		}
	}
	return slices.Compact(lost), nil
}

// isSameAmount reports whether two values are one duration or one quantity. Go's types write these in their own way, such as
// "10m0s" for "10m", and "7" for 7.
func isSameAmount(a, b string) bool {
	a, b = strings.Trim(a, `"`), strings.Trim(b, `"`)
	durationA, errA := time.ParseDuration(a)
	durationB, errB := time.ParseDuration(b)
	if errA == nil && errB == nil && durationA == durationB {
		return true
	}
	quantityA, errA := resource.ParseQuantity(a)
	quantityB, errB := resource.ParseQuantity(b)
	return errA == nil && errB == nil && quantityA.Equal(quantityB)
}

// tryObject sends a real object through each other version.
func (c *converter) tryObject(ctx context.Context, o *manifest.Object) (problems []problem) {
	versions := c.served()
	own := slices.IndexFunc(versions, func(v manifest.CRDVersion) bool { return v.Name == o.GroupVersionKind().Version })
	for i, through := range versions {
		if i == own || own < 0 {
			continue
		}
		lost, err := c.roundTrip(ctx, o, versions[own], through)
		if err != nil {
			problems = append(problems, problem{object: o.Ref(), text: fmt.Sprintf("%s cannot be converted to %s and back: %v", o.Ref(), through.Name, err)})
		}
		for _, path := range lost {
			problems = append(problems, c.loss(o.Ref(), path, versions[own], through))
		}
	}
	return problems
}

func (c *converter) loss(ref manifest.Ref, path string, from, through manifest.CRDVersion) problem {
	return problem{object: ref, text: fmt.Sprintf("%s in %s loses %s on its way through %s", ref.Kind, from.Name, path, through.Name)}
}

// trySamples sends each field of the stored version's spec through each other version. A field is lost only if each of its samples
// that can be converted loses it. untried are the fields with no such sample. model is the spec of a real object, or nil.
func (c *converter) trySamples(ctx context.Context, namespace string, model any) (problems []problem, tried int, untried []string) {
	versions := c.served()
	stored := versions[max(0, slices.IndexFunc(versions, func(v manifest.CRDVersion) bool { return v.Storage }))]
	ref := manifest.Ref{APIVersion: c.Spec.Group + "/" + stored.Name, Kind: c.Spec.Names.Kind, Namespace: namespace, Name: "sample"}

	for _, field := range samples(stored.Schema.OpenAPIV3Schema.Properties["spec"], "spec", model) {
		isTried := false
		for _, through := range versions {
			if through.Name == stored.Name {
				continue
			}
			isLost := false
			for _, spec := range field.values {
				o := ref.Empty()
				o.Set(spec, "spec")
				lost, err := c.roundTrip(ctx, o, stored, through)
				if err != nil {
					continue
				}
				isTried, isLost = true, slices.Contains(lost, field.path)
				if !isLost {
					break
				}
			}
			if isLost {
				problems = append(problems, c.loss(ref, field.path, stored, through))
			}
		}

		if isTried {
			tried++
		} else {
			untried = append(untried, field.path)
		}
	}
	return problems, tried, untried
}
