package userfile

import (
	"fmt"
	"math/rand/v2"
	"os/exec"
	"strings"
	"testing"
	"unicode"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

// quotings are the ways to write a text as a part of a shell's word.
var quotings = []func(text string) string{
	backslashed,
	func(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" },
	func(text string) string { return "'" + strings.ReplaceAll(text, "'", `'"'"'`) + "'" },
	func(text string) string { return `"` + escape(text, "$`\"\\") + `"` },
	func(text string) string { return "$'" + strings.ReplaceAll(escape(text, `'\`), "\n", `\n`) + "'" },
	// Only what would end the word or start an expansion is escaped, so a ~ may be expanded.
	func(text string) string { return escape(text, "$`\"\\' \t\n;&|<>()") },
	// A backslash before an ordinary character stays inside double quotes, and goes outside them.
	func(text string) string { return `"\d` + escape(text, "$`\"\\") + `"\d` },
	func(text string) string { return "${OUTER}" + backslashed(text) },
	func(text string) string { return "${UNSET:-" + backslashed(text) + "}" },
	// In a default within double quotes, bash looks for the partner of a ' or a (, so those are left out.
	func(text string) string {
		return `"${UNSET:-` + escape(strings.NewReplacer("'", "", "(", "").Replace(text), "$`\"\\}") + `}"`
	},
	func(text string) string { return "\\\n" + backslashed(text) },
	func(text string) string { return `"` + escape(text, "$`\"\\\n") + `"` },
}

// backslashed escapes all but letters and digits, as printf %q does.
func backslashed(text string) string {
	return escape(text, strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return -1
		}
		return r
	}, text))
}

// escape puts a backslash before each special character of a text.
func escape(text, special string) string {
	var escaped strings.Builder
	for _, r := range text {
		if strings.ContainsRune(special, r) {
			escaped.WriteByte('\\')
		}
		escaped.WriteRune(r)
	}
	return escaped.String()
}

func TestEnvValuesAreWhatBashGives(t *testing.T) {
	if _, err := exec.LookPath("bash"); err != nil {
		t.Skip("There is no bash to compare with.")
	}

	// Each line has a value of up to three parts, each in its own way of quoting.
	random, alphabet := rand.New(rand.NewPCG(1, 2)), []rune("anx07é \t\n\\\\$`'\"#;&|<>(){}[]*?!~~/::=%@,.")
	var lines []string
	for i := range 3000 {
		line := fmt.Sprintf("%sV%d=", []string{"", "export "}[random.IntN(2)], i)
		for range 1 + random.IntN(3) {
			text := make([]rune, random.IntN(7))
			for j := range text {
				text[j] = alphabet[random.IntN(len(alphabet))]
			}
			part := quotings[random.IntN(len(quotings))](string(text))
			// In an argument of export, bash would expand braces, which it does not do in an assignment.
			if strings.Contains(part, "{") {
				line = strings.TrimPrefix(line, "export ")
			}
			line += part
		}
		lines = append(lines, line)
	}
	file := strings.Join(lines, "\n\n") + "\n\n"

	script := file
	for i := range lines {
		script += fmt.Sprintf("printf '%%s\\0' \"$V%d\"\n", i)
	}
	bash := exec.Command("bash", "--norc", "-eu")
	bash.Env, bash.Stdin = []string{"OUTER=outer", "HOME=/home/me"}, strings.NewReader(script)
	bash.Stderr = t.Output()
	printed, err := bash.Output()
	fixture.Check(t, err)
	want := strings.Split(string(printed), "\x00")

	got, err := readEnv(t, file)
	fixture.Check(t, err)
	fixture.Equal(t, len(got), len(lines))
	for i, assignment := range got {
		if assignment.Value != want[i] {
			t.Errorf("%q gives %q, and in bash %q", lines[i], assignment.Value, want[i])
		}
	}
}
