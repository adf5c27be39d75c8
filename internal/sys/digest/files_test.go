package digest

import (
	"os"
	"testing"
	"time"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

func TestFilesGoByContentAndDistrustASaveDuringTheWork(t *testing.T) {
	dir := fixture.Dir(t, "-- a.go --\none")
	paths := []string{dir, dir + "/a.go", dir + "/missing"}
	now := func() string { return Files(paths, time.Time{}) }
	first := now()

	fixture.Write(t, dir+"/a.go", "one\n")
	fixture.Write(t, dir+"/.a.go.swp", "")
	fixture.Equal(t, now(), first)
	fixture.Equal(t, Files(paths, time.Now().Add(time.Second)), first)
	fixture.Equal(t, Files(paths, time.Now().Add(-time.Hour)) == first, false)

	// A file server's clock may be ahead, which must not make each digest a new one.
	fixture.Check(t, os.Chtimes(dir+"/a.go", time.Time{}, time.Now().Add(time.Hour)))
	fixture.Equal(t, Files(paths, time.Now()), first)

	seen := map[string]bool{first: true}
	for _, name := range []string{"a.go", "b.go", "missing"} {
		fixture.Write(t, dir+"/"+name, "two")
		seen[now()] = true
	}
	fixture.Equal(t, len(seen), 4)
}
