package host

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

func TestWhatAControllerLacksIsSaid(t *testing.T) {
	for line, want := range map[string]string{
		`err="no matches for kind \"Hardware\" in version \"tinkerbell.org/v1alpha1\""`:                                         "CRD of Hardware in tinkerbell.org,",
		`no matches for kind "Host" in group "metal3.io"`:                                                                       "CRD of Host in metal3.io,",
		`unable to retrieve the complete list of server APIs: metal3.io/v1alpha1: no matches for metal3.io/v1alpha1, Resource=`: "in metal3.io,",
		`listen tcp :1: bind: address already in use`:                                                                           "needs port 1, which is taken by",
		`no credentials`: "a value for CLOUD_KEY",
	} {
		var log strings.Builder
		lacking := &needs{name: "a", log: &log}
		for _, piece := range []string{line[:9], line[9:] + "\n", line + "\n"} {
			fmt.Fprint(lacking, piece)
		}
		fixture.Contains(t, log.String()+lacking.explain(t.Context(), errors.New("it ended"), []string{"CLOUD_KEY"}).Error(), line, want)
		if strings.Count(log.String(), "Warning") > 1 {
			t.Errorf("it warns more than once:\n%s", log.String())
		}
	}
}
