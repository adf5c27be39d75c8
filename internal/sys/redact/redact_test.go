package redact

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

func TestASecretIsMaskedInAllItsForms(t *testing.T) {
	var out strings.Builder
	writer := &Writer{Secrets: &Secrets{}, To: &out}
	writer.Secrets.Add("hunter2", "hunter2-longer", "c2Vjb25k", "first \"line\"\nsecond line", "true", "1")
	for _, piece := range []string{"hun", "ter2 hunter2-longer aHVudGVyMg== second\n", "first \"line\" ", `first \"line\"\nsecond line true 1`} {
		fmt.Fprint(writer, piece)
	}
	fixture.Check(t, writer.Flush())
	fixture.Equal(t, strings.ReplaceAll(out.String(), Mask, "*"), "* * * *\n* * true 1")
}
