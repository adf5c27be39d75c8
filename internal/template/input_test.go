package template

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

func TestAFreshNameIsValid(t *testing.T) {
	for flavor, stem := range map[string]string{
		"café": "caf", "ipv6:dual": "ipv6-dual", "开发": "cluster", "_A.b c_": "a-b-c", "fifteen-letters-é-and-more": "fifteen-letters",
	} {
		name := FreshName(flavor)
		fixture.Equal(t, validation.IsDNS1123Label(name), nil)
		fixture.Equal(t, name[:len(name)-5], stem+"-")
	}
}

func TestAHookStartsWhateverTheSizeOfItsVariables(t *testing.T) {
	p := newProject(t, `templates: {quick.clusterclass: {before: 'cp "$HUGE_FILE" huge.txt && echo "$HUGE_FILE $SMALL ${#LARGE_a}" >said.txt'}}`)
	huge := strings.Repeat("x", 200_000)
	inputs := []string{"HUGE=" + huge, "SMALL=small", "ZERO=\x00"}
	for _, letter := range "abcdefghijklmnopqrstuvwxyz" {
		inputs = append(inputs, "LARGE_"+string(letter)+"="+huge[:100_000])
	}
	p.apply("quick.clusterclass", inputs...)
	fixture.Equal(t, fixture.Read(t, filepath.Join(p.dir, "huge.txt")) == huge, true)
	said := strings.Fields(fixture.Read(t, filepath.Join(p.dir, "said.txt")))
	fixture.Equal(t, said[1:], []string{"small", "100000"})
	_, err := os.Stat(said[0])
	fixture.Fails(t, err, "no such file")
	fixture.Contains(t, p.Log.String(), "finds it in $HUGE_FILE")
}
