package pod

import (
	"strings"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

func TestEachLineOfTheLogIsShownOnce(t *testing.T) {
	for _, test := range []struct{ earlier, now, want string }{
		{"", "a b", "a b"},
		{"a b", "a b", ""},
		{"a b", "a b b c", "b c"},
		{"a b c", "b c d", "d"},
		{"a b", "x y", "x y"},
	} {
		fixture.Equal(t, strings.Join(newLines(strings.Fields(test.earlier), strings.Fields(test.now)), " "), test.want)
	}
}
