package manifest_test

import (
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

func TestAMapsValuesHaveASchemaOrTrue(t *testing.T) {
	const text = "properties: {typed: {additionalProperties: {type: string}}, open: {additionalProperties: true}}"
	var s manifest.Schema
	fixture.Check(t, yaml.Unmarshal([]byte(text), &s))
	fixture.Equal(t, s.Properties["typed"].AdditionalProperties.Schema, manifest.Schema{Type: "string"})
	fixture.Equal(t, s.Properties["open"].AdditionalProperties.Schema, manifest.Schema{IsOpen: true})
}
