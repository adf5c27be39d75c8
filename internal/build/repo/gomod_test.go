package repo

import (
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/prepare/cache"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

func TestADirectiveOfANewerGoHidesNoOther(t *testing.T) {
	dir := fixture.Dir(t, `
-- a/go.mod --
module a
go 1.999
future (
	one two
)
require sigs.k8s.io/cluster-api v1.14.2
replace lib => ../lib
-- go.work --
go 1.999
future word
use (
	./a
	./b
)
-- b/go.mod --
module b
-- lib/go.mod --
module lib
`)
	record := cache.NewRecorder(func(string) (string, bool) { return "", false })
	fixture.Equal(t, ModulesOf(dir+"/a", record).Folders, []string{dir + "/a", dir + "/b", dir + "/lib"})
	fixture.Equal(t, ClusterAPIOf(dir+"/a", record).Version, "v1.14.2")
}
