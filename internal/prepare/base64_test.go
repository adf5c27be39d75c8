package prepare

import (
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

func TestAValueThatIsNotBase64IsNamedWithItsKey(t *testing.T) {
	dir := one(t, `kustomize_substitutions: {LOGIN_B64: "made-up pass!", TEAM: blue, TOKEN_B64: b2s=}`, more("a", `apiVersion: v1
kind: Secret
metadata:
  name: login
  labels:
    team: ${TEAM}
data:
  login: ${LOGIN_B64}
  token: ${TOKEN_B64}`))
	err := attempt(t, dir).Err()
	fixture.Fails(t, err, "data.login of Secret", "the value of LOGIN_B64 it is not", "| base64")
	fixture.Lacks(t, err.Error(), "made-up", "TEAM", "TOKEN_B64")

	edit(t, dir, "tilt-settings.yaml", "made-up pass!", "bWFkZS11cA==")
	prepared(t, dir)
}
