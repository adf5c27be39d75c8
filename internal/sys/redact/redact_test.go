package redact

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

func TestWhatCountsAsACredential(t *testing.T) {
	for assignment, want := range map[string]string{
		"HCLOUD_TOKEN=hunter2":                            "*",
		"AWS_ACCESS_KEY_ID=hunter2":                       "*",
		"DB_PASS=hunter2":                                 "*",
		"--api-key=hunter2":                               "*",
		"-X=example.com/a/build.clientSecret=hunter2":     "example.com/a/build.clientSecret=*",
		"HTTPS_PROXY=http://ada:hunter2@proxy.example":    "http://ada:*@proxy.example",
		"TOKEN_URL=https://login.example/v3":              "https://login.example/v3",
		"SECRET_HOOK=https://a.example/T0123456789abcdef": "*",
		"SECRET_LINK=https://a.example/?sig=abc":          "*",
		"example.com/secrets/version.commit=abcdef":       "abcdef",
		"A=https://a.example/?key=hunter2&format=json":    "https://a.example/?key=*&format=json",
		"A=https://a.example/?s=0123456789abcdef":         "https://a.example/?s=*",
		"--header=PRIVATE-TOKEN: hunter2":                 "PRIVATE-TOKEN: *",
		"--header=Authorization: Bearer $TOKEN":           "Authorization: Bearer $TOKEN",
		"--header=Content-Type: text/plain":               "Content-Type: text/plain",
		"GOPRIVATE=example.com":                           "example.com",
		"PWD=/home/ada":                                   "/home/ada",
		"MAX_TOKENS=4096":                                 "4096",
		"--secret-name=cloud":                             "cloud",
		"--token=$(TOKEN)":                                "$(TOKEN)",
	} {
		var secrets Secrets
		secrets.AddArgs([]string{assignment})
		_, value, _ := strings.Cut(assignment, "=")
		fixture.Equal(t, strings.ReplaceAll(secrets.Hide(value), Mask, "*"), want)
	}
}

func TestOnlyTheCredentialsInAFileOfSettingsAreMaskedOnTheirOwn(t *testing.T) {
	var secrets Secrets
	secrets.Add("https://cloud.example:5000/v3", "auth:\n  region: north\n  password: \"hunter2\"\n")
	fixture.Equal(t, secrets.Hide("https://cloud.example:5000/v3 north hunter2"), "https://cloud.example:5000/v3 north "+Mask)
}

func TestASecretIsMaskedInAllItsForms(t *testing.T) {
	var out strings.Builder
	writer := &Writer{Secrets: &Secrets{}, To: &out}
	writer.Secrets.Add("hunter2", "hunter2-longer", "c2Vjb25k", "first \"line\"\nsecond line", "true", "1")
	for _, piece := range []string{"hun", "ter2 hunter2-longer aHVudGVyMg== second\n", "first \"line\" ", `first \"line\"\nsecond line true 1`} {
		fmt.Fprint(writer, piece)
	}
	fixture.Check(t, writer.Flush())
	fixture.Equal(t, strings.ReplaceAll(out.String(), Mask, "*"), "* * * *\n* * true 1\n")
}

func TestAURLLosesItsUserAndTheValuesOfItsQuery(t *testing.T) {
	for text, want := range map[string]string{
		`Get "https://ada:b@a.example/c?t=1&ref=v2": EOF`: `Get "https://a.example/c?t=*&ref=v2": EOF`,
		"getting https://a.example/c?abc: is it there?":   "getting https://a.example/c?*: is it there?",
		"open /repo/https:/a.example/c?t=1":               "open /repo/https:/a.example/c?t=*",
	} {
		fixture.Equal(t, strings.ReplaceAll(URLs(URLs(text)), Mask, "*"), want)
	}
}

func TestEachProcessMasksWhatAnotherHasPublished(t *testing.T) {
	const remembered = 50
	path := t.TempDir() + "/fingerprints"
	process := func(values ...string) *Secrets {
		secrets := &Secrets{}
		secrets.Share(SharedFile{Path: path, Lock: path + ".lock", Remembered: remembered})
		secrets.Add(values...)
		secrets.Publish(t.Context())
		return secrets
	}

	older := process("hunter2-old")
	fixture.Equal(t, older.Hide("hunter2-old"), Mask)
	newer := process("hunter2-new")
	for _, secrets := range []*Secrets{older, newer} {
		fixture.Equal(t, strings.ReplaceAll(secrets.Hide("a=hunter2-old, hunter2-new hunter2-dlo"), Mask, "*"), "a=*, * hunter2-dlo")
	}
	fixture.Lacks(t, fixture.Read(t, path), "hunter2")

	// Only the oldest are forgotten.
	var many []string
	for i := range remembered {
		many = append(many, fmt.Sprint("another value ", i))
	}
	process(many...)
	process("hunter2-last")
	fixture.Equal(t, process().Hide("hunter2-old hunter2-last"), "hunter2-old "+Mask)
}
