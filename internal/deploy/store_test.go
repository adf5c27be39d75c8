package deploy

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

// interruptWrite runs an action just before the nth write to the cluster, and reports whether it came to that.
func (c testCluster) interruptWrite(n int32, action func()) (happened func() bool) {
	var writes atomic.Int32
	c.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Method != http.MethodGet && writes.Add(1) == n {
			action()
		}
		return false
	})
	return func() bool {
		c.Intercept(nil)
		return writes.Load() >= n
	}
}

func TestTwoAppliesAtOnceLoseTrackOfNothing(t *testing.T) {
	const common, first, second = "ConfigMap default/common", "ConfigMap default/first", "Service default/second"
	for name, documents := range map[string]string{"adding": object(common) + object(first), "removing the record": ""} {
		t.Run(name, func(t *testing.T) {
			for n := int32(1); ; n++ {
				c := start(t)
				if documents == "" {
					c.apply("a", object(first))
				}
				// The other command runs in another folder, so that no lock keeps the two apart.
				other := c.set("a", object(common), object(second))
				other.Dir = workdir.Dir(t.TempDir())
				happened := c.interruptWrite(n, func() {
					if err := c.try(other); err != nil {
						t.Error(err)
					}
				})
				c.apply("a", documents)
				if !happened() {
					fixture.Equal(t, n > 2, true)
					return
				}

				c.apply("a")
				fixture.Equal(t, append(c.Names("ConfigMap"), c.Names("Service")...), []string{})
			}
		})
	}
}

func TestAClaimOutlastsAnotherApplyThatSawNoObject(t *testing.T) {
	c := start(t)
	ours := Record{Name: "a"}
	objects := c.set("a", object(configMap)).Objects
	_, err := ours.Claim(t.Context(), c.Client(), objects)
	fixture.Check(t, err)
	c.apply("a")

	// The object is created, but its record never hears of that.
	unanswered := ours.Objects[0]
	_, err = unanswered.send(t.Context(), c.Client(), objects[0])
	fixture.Check(t, err)
	fixture.Check(t, ours.write(t.Context(), c.Client()))

	c.apply("a")
	fixture.Equal(t, c.Names("ConfigMap"), []string{})
}

func TestARecordThatAnotherApplyHasChangedIsNotTakenForComplete(t *testing.T) {
	c := start(t)
	c.apply("a", object(configMap))
	ours, theirs := c.set("a", object(configMap, "data: {of: ours}")), c.set("a", object(configMap, "data: {of: theirs}"))
	ours.Digest, theirs.Digest, theirs.Dir = "ours", "theirs", workdir.Dir(t.TempDir())
	var hasRun atomic.Bool
	c.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodPatch && strings.Contains(r.URL.Path, RecordNamespace) && !hasRun.Swap(true) {
			if err := c.try(theirs); err != nil {
				t.Error(err)
			}
		}
		return false
	})

	fixture.Check(t, c.try(ours))
	fixture.Equal(t, c.Get(configMap).Text("data", "of"), "theirs")
	fixture.Equal(t, c.record("a").Digest, "")
}
