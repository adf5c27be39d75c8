package plan_test

import (
	"encoding/json"
	"fmt"
	"log"
	"path/filepath"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

func ExampleRead() {
	p, err := plan.Read("testdata/format-1.json")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(p.ProviderNames(), p.Provider("ipam-example").Controller.Container)
	// Output: [ipam-example other-greeter] manager
}

// A stored plan must open whole in every later release, so this file is never written again.
func TestFormat1OpensWhole(t *testing.T) {
	p, err := plan.Read("testdata/format-1.json")
	fixture.Check(t, err)
	written, err := json.Marshal(p)
	fixture.Check(t, err)
	var got, want any
	fixture.Check(t, json.Unmarshal(written, &got))
	fixture.Check(t, json.Unmarshal([]byte(fixture.Read(t, "testdata/format-1.json")), &want))
	fixture.Equal(t, got, want)
}

func TestNewerOrDamagedPlansAreRefused(t *testing.T) {
	for text, want := range map[string]string{`{"format_version": 2}`: "upgrade", `{"format_ver`: "damaged", `{}`: "damaged"} {
		_, err := plan.Read(filepath.Join(fixture.Dir(t, "-- plan.json --\n"+text), "plan.json"))
		fixture.Fails(t, err, want)
	}
}

func TestAStoredPlanHasItsWarningsAsFindings(t *testing.T) {
	dir := fixture.Dir(t, "-- plan.json --\n"+`{"format_version": 1, "warnings": ["a: it has no image; set one"]}`)
	p, err := plan.Read(filepath.Join(dir, "plan.json"))
	fixture.Check(t, err)
	fixture.Equal(t, finding.Texts(p.Findings), []string{"a: it has no image; set one"})
}
