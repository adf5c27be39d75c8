package kustomize

import (
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sigs.k8s.io/kustomize/api/types"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

func TestTheProgramsOwnOutputPassesTheFilter(t *testing.T) {
	file, err := os.Create(filepath.Join(t.TempDir(), "stderr"))
	fixture.Check(t, err)
	stderr, logOutput := os.Stderr, log.Writer()
	defer func() { os.Stderr = stderr; log.SetOutput(logOutput) }()
	var logged strings.Builder
	os.Stderr = file
	log.SetOutput(&logged)

	HideNotices()
	defer func() { filter.allowed = false }()
	k := types.Kustomization{Vars: []types.Var{}}
	var notices noticeFilter
	notices.holdFor(k)
	fmt.Fprint(os.Stderr, "before\nhalf a line, ")
	fmt.Fprintln(os.Stderr, (*k.CheckDeprecatedFields())[0])
	fmt.Fprint(os.Stderr, "the rest")
	log.Print("an entry")
	notices.release()

	fixture.Equal(t, os.Stderr, file)
	fixture.Equal(t, fixture.Read(t, file.Name()), "before\nhalf a line, the rest")
	fixture.Contains(t, logged.String(), "an entry")
}
