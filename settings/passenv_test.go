package settings

import (
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

func TestPassEnvTakesOnlyNames(t *testing.T) {
	const head = "providers:\n  a:\n    pass_env:\n    - HOME\n    - "
	s, err := loadText(t, head+"OS_*")
	fixture.Check(t, err)
	fixture.Equal(t, s.Providers["a"].PassEnv, []string{"HOME", "OS_*"})

	const notAName = ":5: entry 2 of providers.a.pass_env is not a variable's name"
	for entry, want := range map[string]string{
		"TOKEN=hunter2": notAName, "$TOKEN": notAName, "${TOKEN}": notAName, "'*_TOKEN'": notAName, "A B": notAName, "''": notAName,
		"true":           ":5: pass_env is a list of names",
		"TOKEN: hunter2": ":5: ", "KUBECONFIG": ":5: pass_env cannot list KUBECONFIG", "TMPDIR": ":5: pass_env cannot list TMPDIR",
	} {
		_, err := loadText(t, head+entry)
		fixture.Fails(t, err, "tilt-settings.yaml"+want)
		fixture.Lacks(t, err.Error(), "hunter2")
	}
}
