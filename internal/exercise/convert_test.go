package exercise

import (
	"context"
	"encoding/json"
	"strings"
	"testing"

	"github.com/pkg/errors"
	"sigs.k8s.io/yaml"

	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fakeapi"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

// twoVersions is a CRD whose stored version has two fields that the other lacks.
const twoVersions = `
spec:
  group: example.com
  names: {kind: Server}
  versions:
  - name: v1
    served: true
    schema: {openAPIV3Schema: {properties: {spec: {type: object, properties: {size: {type: string}}}}}}
  - name: v2
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        properties:
          spec:
            type: object
            properties:
              size: {type: string}
              gigabytes: {type: integer}
              disks: {type: array, items: {type: object, properties: {name: {type: string}}}}
`

// restoring returns a conversion webhook that keeps the spec in an annotation, and restores some fields from there.
func restoring(fields ...string) func(context.Context, *conversionReview, *conversionReview) error {
	return func(_ context.Context, review, into *conversionReview) error {
		o := &manifest.Object{}
		data, _ := json.Marshal(review.Request.Objects[0]) // It is an object.
		if err := json.Unmarshal(data, o); err != nil {
			return err
		}
		o.SetAPIVersion(review.Request.DesiredAPIVersion)
		into.Response.ConvertedObjects = []*manifest.Object{o}

		kept, isOnWayBack := o.GetAnnotations()["kept"]
		if !isOnWayBack {
			o.SetAnnotation("kept", string(data))
			return nil
		}
		var original struct{ Spec map[string]any }
		err := json.Unmarshal([]byte(kept), &original)
		for _, field := range fields {
			o.Set(original.Spec[field], "spec", field)
		}
		return err
	}
}

func TestAFieldThatAConversionLosesIsNamed(t *testing.T) {
	t.Parallel()
	c := &converter{crd: &crd{}}
	fixture.Check(t, yaml.Unmarshal([]byte(twoVersions), c.crd))
	lost := func() (texts []string) {
		problems, _, _ := c.trySamples(t.Context(), "default", nil)
		for _, each := range problems {
			texts = append(texts, each.text)
		}
		return texts
	}
	const disks, gigabytes = "Server in v2 loses spec.disks[].name on its way through v1", "Server in v2 loses spec.gigabytes on its way through v1"

	fixture.Equal(t, lost(), []string{disks, gigabytes})
	c.call = restoring("disks")
	fixture.Equal(t, lost(), []string{gigabytes})
	c.call = restoring("disks", "gigabytes")
	fixture.Equal(t, lost(), nil)

	t.Log("A webhook that fails proves nothing of a sample, and is a fault for a real object")
	c.call = func(context.Context, *conversionReview, *conversionReview) error { return errors.New("no such size") }
	problems, tried, untried := c.trySamples(t.Context(), "default", nil)
	fixture.Equal(t, []int{len(problems), tried, len(untried)}, []int{0, 0, 3})
	live := fakeapi.Objects(t, "{apiVersion: example.com/v2, kind: Server, metadata: {name: a}, spec: {size: s}}")[0]
	fixture.Contains(t, c.tryObject(t.Context(), live)[0].text, "cannot be converted to v1 and back: no such size")
}

func TestASampleTakesWhatIsRequiredFromARealObject(t *testing.T) {
	t.Parallel()
	c := &converter{crd: &crd{}}
	needsSize := strings.Replace(twoVersions, "            type: object\n", "            type: object\n            required: [size]\n", 1)
	fixture.Check(t, yaml.Unmarshal([]byte(needsSize), c.crd))
	c.call = func(ctx context.Context, review, into *conversionReview) error {
		if review.Request.Objects[0].Text("spec", "size") != "small" {
			return errors.New("no such size")
		}
		return restoring("disks")(ctx, review, into)
	}

	problems, _, untried := c.trySamples(t.Context(), "default", map[string]any{"size": "small"})
	fixture.Equal(t, untried, []string{"spec.size"})
	fixture.Equal(t, len(problems), 1)
	fixture.Contains(t, problems[0].text, "loses spec.gigabytes")
}

func TestAValueInAnotherSpellingIsNotLost(t *testing.T) {
	t.Parallel()
	c := &converter{crd: &crd{}}
	fixture.Check(t, yaml.Unmarshal([]byte(twoVersions), c.crd))
	for _, each := range []struct {
		sent, returned string
		losses         int
	}{
		{"7", "7", 0}, {"10m", "10m0s", 0}, {"1000m", "1", 0}, {"10m", "5m0s", 1}, {"small", "large", 1},
	} {
		c.call = func(_ context.Context, review, into *conversionReview) error {
			o := review.Request.Objects[0].Ref().Empty()
			o.Set(each.returned, "spec", "size")
			into.Response.ConvertedObjects = []*manifest.Object{o}
			return nil
		}
		live := fakeapi.Objects(t, "{apiVersion: example.com/v2, kind: Server, metadata: {name: a}, spec: {size: "+each.sent+"}}")[0]
		fixture.Equal(t, len(c.tryObject(t.Context(), live)), each.losses)
	}
}
