package repo

import (
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/manifest/subst"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

func TestAValueStaysInItsLinkerFlag(t *testing.T) {
	for _, c := range []struct{ flags, value, want string }{
		{"-X a.b=${V} -s", "one -w", "-X 'a.b=one -w' -s"},
		{"-X 'a.b=v ${V}'", "it's", `-X "a.b=v it's"`},
		{`-X "a.b=${V}"`, "\"a\"\nb", "-X 'a.b=\"a\"\nb'"},
		{"-X a.b=${V}", `'"`, `-X a.b='"`},
		{"-X a.b=${V:-dev}", "", "-X a.b=dev"},
		{"-s ${V}", "-X 'a.b=c d' -X e.f=g", "-s -X 'a.b=c d' -X e.f=g"},
		{"-X a.b=${V}", `' "`, ""},
	} {
		template, err := subst.Parse("", c.flags)
		fixture.Check(t, err)
		got, err := substituteFlags(template, func(string) (string, bool) { return c.value, true })
		if c.want == "" {
			fixture.Fails(t, err, "both kinds of quotes")
			continue
		}
		fixture.Check(t, err)
		fixture.Equal(t, got, c.want)
	}
}
