//go:build e2e

package e2e

import (
	_ "embed"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/test/internal/harness"
)

//go:embed testdata/tiny/main.go
var tinyMain string

// tiny returns a provider whose controller has a real one's flags and servers, and compiles in a second.
func tiny(name string) string {
	return fixture.Provider(name) + fmt.Sprintf("-- %s/go.mod --\nmodule tiny\n\ngo 1.22\n-- %[1]s/main.go --\n%s", name, tinyMain)
}

// The resources of tinyClone.
const tinyBinary, tinyManifests, tinyController = "other-a_binary", "other-a_manifests", "other-a_controller"

// tinyClone returns tiny's repo as `git clone` leaves it, with no settings and no Tiltfile, in a folder of some name.
func tinyClone(t *testing.T, folder string) *harness.Project {
	p := harness.New(t, tiny("other-a"))
	fixture.Check(t, os.Rename(p.Path("other-a"), p.Path(folder)))
	p.Dir = p.Path(folder)
	p.Run("sh", "-c", "git init -q && git add . && git -c user.name=a -c user.email=a@example.com commit -qm a")
	return p.WithOwnCluster()
}

// saveWord saves tiny's code with another word.
func saveWord(p *harness.Project, word string) {
	p.Write("main.go", strings.Replace(tinyMain, `"first"`, strconv.Quote(word), 1))
}

// runningWord asks the process that is running now for its word. It does not try again.
func runningWord(p *harness.Project) string {
	p.T.Helper()
	address := regexp.MustCompile(`--health-addr=([\d.:]+)`).FindStringSubmatch(fixture.Read(p.T, workdir.Dir(p.Dir).HostArguments("other-a")))
	response, err := http.Get("http://" + address[1] + "/word")
	fixture.Check(p.T, err)
	defer response.Body.Close()

	word, err := io.ReadAll(response.Body)
	fixture.Check(p.T, err)
	return string(word)
}
