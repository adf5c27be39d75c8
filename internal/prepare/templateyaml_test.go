package prepare

import (
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

func TestATemplateThatIsNotYAMLIsNamedWithItsLine(t *testing.T) {
	said := warnings(prepared(t, one(t, "", `-- a/templates/cluster-template-tab.yaml --
kind: Cluster
metadata:
	name: ${CLUSTER_NAME}
-- a/templates/cluster-template-lines.yaml --
kind: Cluster
${MORE_FIELDS}
spec: {}
-- a/templates/cluster-template-flow.yaml --
kind: Cluster
spec: {zones: [${FIRST}, ${SECOND}], ${KEY}: "${VALUE}"}
`)))
	fixture.Contains(t, said, "cluster-template-tab.yaml:3")
	fixture.Lacks(t, said, "cluster-template-lines", "cluster-template-flow")
}
