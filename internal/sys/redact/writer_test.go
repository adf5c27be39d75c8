package redact

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"net/url"
	"strconv"
	"strings"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

func randomText(random *rand.Rand, length int) string {
	// With few letters, secrets often overlap each other and the text around them.
	alphabet := []rune(`aab"\ /é`)
	text := make([]rune, length)
	for i := range text {
		text[i] = alphabet[random.IntN(len(alphabet))]
	}
	return string(text)
}

func TestNoLongSecretSurvivesHoweverItIsSpeltAndWritten(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		var out strings.Builder
		writer := &Writer{Secrets: &Secrets{}, To: &out}

		var text string
		var spelt []string
		for range 1 + random.IntN(5) {
			secret := "a" + randomText(random, 6+random.IntN(20)) + "b"
			writer.Secrets.Add(secret)
			forms := []string{secret, strconv.Quote(secret), url.QueryEscape(secret), base64.StdEncoding.EncodeToString([]byte(secret))}
			form := forms[random.IntN(len(forms))]
			text, spelt = text+randomText(random, random.IntN(4))+form, append(spelt, secret, form)
		}
		for text != "" {
			length := 1 + random.IntN(len(text))
			fmt.Fprint(writer, text[:length])
			text = text[length:]
		}
		fixture.Check(t, writer.Flush())

		fixture.Contains(t, out.String(), Mask)
		fixture.Lacks(t, out.String(), spelt...)
	}
}

func TestAShortSecretIsMaskedOnlyAsAWord(t *testing.T) {
	var secrets Secrets
	secrets.Add("test")
	fixture.Equal(t, secrets.Hide("key=test in provider-test/latest.go is test."), "key=[hidden] in provider-test/latest.go is [hidden].")
}

func TestALineThatNeverEndsIsBrokenOutsideItsSecrets(t *testing.T) {
	var out strings.Builder
	writer := &Writer{Secrets: &Secrets{}, To: &out}
	writer.Secrets.Add("hunter2-hunter3")
	for range 4 * MaxLine / 1000 {
		fmt.Fprint(writer, strings.Repeat("hunter2-hunter3   ", 55))
		if len(writer.pending) > MaxLine+1000 {
			t.Fatalf("%d bytes are held back", len(writer.pending))
		}
	}
	fixture.Check(t, writer.Flush())
	fixture.Equal(t, strings.Trim(strings.ReplaceAll(out.String(), Mask, ""), " \n"), "")
}

func TestControlCodesAreSpeltOut(t *testing.T) {
	fixture.Equal(t, Controls("\x1b[31mred\x1b[0m\ta\x1b[2J\rb\u202e\r\n"), "red\ta\\u001b[2J\\u000db\\u202e\n")
}
