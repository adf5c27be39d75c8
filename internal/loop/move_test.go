package loop

import (
	"os"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

// setAside renames a folder, and makes a new one in its place. It returns the loop of the renamed one.
func setAside(t *testing.T, l Loop) Loop {
	aside := Of(l.Dir + ".old")
	fixture.Check(t, os.Rename(string(l.Dir), string(aside.Dir)))
	fixture.Check(t, os.Mkdir(string(l.Dir), 0o755))
	return aside
}

func TestAClusterThatAnotherFolderHasUsedStays(t *testing.T) {
	for name, use := range map[string]func(t *testing.T, clone, aside Loop){
		"a new clone": func(t *testing.T, clone, _ Loop) { fixture.Check(t, clone.ClaimCluster()) },
		"a copy of the first": func(t *testing.T, clone, aside Loop) {
			fixture.Check(t, os.CopyFS(string(clone.Dir), os.DirFS(string(aside.Dir))))
			fixture.Check(t, clone.ClaimCluster())
		},
		"after git clean": func(t *testing.T, clone, _ Loop) {
			fixture.Check(t, clone.ClaimCluster())
			fixture.Check(t, os.RemoveAll(clone.Dir.Join()))
		},
		"which has moved on": func(t *testing.T, clone, _ Loop) {
			fixture.Check(t, clone.ClaimCluster())
			fixture.Check(t, os.Rename(string(clone.Dir), string(clone.Dir)+".newer"))
		},
		"with an earlier release": func(t *testing.T, clone, _ Loop) {
			fixture.Check(t, clone.ClaimCluster())
			fixture.Check(t, os.Remove(clone.claimFile()))
		},
		"whose up still runs": func(t *testing.T, clone, _ Loop) {
			release, err := clone.Hold(t.Context())
			fixture.Check(t, err)
			t.Cleanup(release)
			fixture.Check(t, clone.ClaimCluster())
			fixture.Check(t, clone.Update(t.Context(), func(record *Record) error {
				record.Up = ProcessOf(sleeperIn(t, clone))
				return nil
			}))
		},
	} {
		t.Run(name, func(t *testing.T) {
			clone := withCluster(t)
			aside := setAside(t, clone)
			use(t, clone, aside)

			_, log := findIn(t, string(aside.Dir))
			fixture.Contains(t, log, "stays in "+clone.ClusterDir(), "another folder")
			fixture.Equal(t, fixture.Read(t, clone.ClusterDir()+"/objects"), "costly")
			fixture.Equal(t, exists(aside.ClusterDir()), false)
			fixture.Equal(t, []bool{clone.LastUp().KeepsEmbedded, aside.LastUp().KeepsEmbedded}, []bool{true, true})

			_, log = findIn(t, string(aside.Dir))
			fixture.Equal(t, log, "")
		})
	}
}

func TestAClusterThatNoOtherFolderHasUsedComesAlong(t *testing.T) {
	markOf := func(t *testing.T, l Loop) {
		_, err := l.Mark()
		fixture.Check(t, err)
	}
	for name, move := range map[string]func(t *testing.T, first Loop) Loop{
		"a new clone has run on kind": func(t *testing.T, first Loop) Loop {
			aside := setAside(t, first)
			markOf(t, first)
			return aside
		},
		"a plain Tilt has loaded after the move": func(t *testing.T, first Loop) Loop {
			aside := setAside(t, first)
			markOf(t, aside)
			return aside
		},
		"git clean under a loop": func(t *testing.T, first Loop) Loop {
			fixture.Check(t, os.RemoveAll(first.Dir.Join()))
			markOf(t, first)
			return setAside(t, first)
		},
		"an earlier release made it": func(t *testing.T, first Loop) Loop {
			fixture.Check(t, os.Remove(first.claimFile()))
			return setAside(t, first)
		},
		"to another file system": func(t *testing.T, first Loop) Loop {
			far := Of(first.Dir + ".far")
			fixture.Check(t, os.CopyFS(string(far.Dir), os.DirFS(string(first.Dir))))
			fixture.Check(t, os.RemoveAll(string(first.Dir)))
			return far
		},
	} {
		t.Run(name, func(t *testing.T) {
			moved := move(t, withCluster(t))
			fixture.Equal(t, moved.LastUp().KeepsEmbedded, true)
			_, log := findIn(t, string(moved.Dir))
			fixture.Contains(t, log, "has moved with it")
			fixture.Equal(t, fixture.Read(t, moved.ClusterDir()+"/objects"), "costly")
			fixture.Equal(t, moved.LastUp().KeepsEmbedded, true)
		})
	}
}
