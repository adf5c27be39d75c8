package userfile

import (
	"path/filepath"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

func readEnv(t *testing.T, text string) ([]Assignment, error) {
	path := filepath.Join(t.TempDir(), ".env")
	fixture.Write(t, path, text)
	return ReadEnv(path, func(name string) (string, bool) { return "outer", name == "OUTER" })
}

func TestEnvFilesAsPeopleWriteThem(t *testing.T) {
	for text, want := range map[string]string{
		"A=b":                            "b",
		"\ufeff# mine\r\nexport A=b\r\n": "b",
		"A=":                             "",
		"A=b # why":                      "b",
		"A=b#c":                          "b#c",
		"A=two  words":                   "two  words",
		"A= b":                           "b",
		`A='$b "c" \d'`:                  `$b "c" \d`,
		"A=\"one\ntwo\"":                 "one\ntwo",
		"B=b\nA=${B}/$OUTER/${C:-c}":     "b/outer/c",
		"A=b\nexport A":                  "b",
		"A=*":                            "*",
		"A=a=b==":                        "a=b==",
	} {
		assignments, err := readEnv(t, text)
		fixture.Check(t, err)
		last := assignments[len(assignments)-1]
		fixture.Equal(t, last.Name+"="+last.Value, "A="+want)
	}
}

func TestAnEnvFileRunsNothingAndIsNeverQuoted(t *testing.T) {
	for _, line := range []string{
		"A=$(echo hunter2)", "A=`echo hunter2`", "A=<(echo hunter2)", "A=pa$hunter2", "A=pa$$hunter2", "A='hunter2",
		"A = hunter2", "A=x&hunter2", "A=x;hunter2", "A=x>hunter2", "A=x|hunter2", "hunter2", "A: hunter2",
		"export A=x hunter2", "A=(hunter2)",
	} {
		_, err := readEnv(t, "B=b\n"+line+"\n")
		fixture.Fails(t, err, ".env:2: ")
		fixture.Lacks(t, err.Error(), "hunter2")
	}
}
