package userfile

import (
	"path/filepath"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

func readEnv(t *testing.T, text string) ([]Assignment, error) {
	path := filepath.Join(t.TempDir(), ".env")
	fixture.Write(t, path, text)
	return ReadEnv(path, func(name string) (string, bool) {
		value, found := map[string]string{"OUTER": "outer", "HOME": "/home/me"}[name]
		return value, found
	})
}

func TestEnvFilesAsPeopleWriteThem(t *testing.T) {
	for text, want := range map[string]string{
		"A=b":                              "b",
		"\ufeff# mine\r\nexport A=b\r\n":   "b",
		"A=":                               "",
		"A=b # why":                        "b",
		"A=b#c":                            "b#c",
		"A=two  words":                     "two  words",
		"A= b":                             "b",
		`A='$b "c" \d'`:                    `$b "c" \d`,
		"A=\"one\ntwo\"":                   "one\ntwo",
		"B=b\nA=${B}/$OUTER/${C:-c}":       "b/outer/c",
		"A=b\nexport A":                    "b",
		`A=se\$ame`:                        "se$ame",
		`A='o'\''clock'`:                   "o'clock",
		`A=CORP\\me`:                       `CORP\me`,
		`A=one\;two`:                       "one;two",
		`A=two wo\$rds`:                    "two wo$rds",
		"A=two \\\nwords":                  "two words",
		"A=~/a:~/b:\\~/c":                  "/home/me/a:/home/me/b:~/c",
		`A=${OUTER/t/\$}`:                  "ou$er",
		`A=${OUTER#\*}`:                    "outer",
		"A=b; export A;":                   "b",
		`export A="b";`:                    "b",
		"declare -x B\ndeclare -x A=\"b\"": "b",
		"A=*":                              "*",
		"A=a=b==":                          "a=b==",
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

func TestAnUnquotedOperatorNeverCutsAValue(t *testing.T) {
	for _, line := range []string{
		"A=hunter2;", "A=Host=db;Password=hunter2", "A=Host=db; Password=hunter2;", "export A=x;hunter2=y", "A=x;#hunter2",
		`A=User="me";hunter2="x"`, "A=two words;hunter2=x", "A=x;hunter2", "A=x&hunter2=y", "A=x&&hunter2=y", "A=x|hunter2",
		"A=x>hunter2", "A=hunter2&",
	} {
		_, err := readEnv(t, "B=b\n"+line+"\n")
		fixture.Fails(t, err, ".env:2: ", "would end the value at an unquoted ;", "single quotes")
		fixture.Lacks(t, err.Error(), "hunter2")
	}
}

func TestACommandInAnEnvFileIsCalledOne(t *testing.T) {
	for _, line := range []string{
		"dotenv", "source_env ../hunter2", "use flake .#hunter2", `eval "$(vault env hunter2)"`, ". ./hunter2",
		"if true; then A=hunter2; fi", "[ -f x ] && A=hunter2", "export $(cat hunter2)", "watch_file a; A=hunter2",
	} {
		_, err := readEnv(t, "B=b\n"+line+"\n")
		fixture.Fails(t, err, ".env:2: ", "commands are not run", "direnv")
		fixture.Lacks(t, err.Error(), "hunter2", "spaces")
	}

	for _, line := range []string{"A = b", "A =b", "export A = b", "A: b", "my-name=b"} {
		_, err := readEnv(t, line)
		fixture.Fails(t, err, "not a line of the form NAME=VALUE")
	}
}

func TestAQuoteThatIsNeverClosedIsNamed(t *testing.T) {
	for _, line := range []string{"A=hunter2's", `A="hunter2`} {
		_, err := readEnv(t, "B=b\n"+line+"\nC=c\n")
		fixture.Fails(t, err, ".env:2: ", "never closed")
		fixture.Lacks(t, err.Error(), "hunter2")
	}
}
