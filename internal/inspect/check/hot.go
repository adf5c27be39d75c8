package check

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/catalog"
)

// sampleFor is how long a busy object is watched. It is longer than the longest pause, so that a write falls into it.
var sampleFor = 6 * time.Second

// verdict is the outcome of a sample.
type verdict struct {
	// finding is nil for an honest streak.
	finding *Finding
	until   time.Time
}

// busyObjects are the objects of one resource that the same providers keep writing. One of them is sampled for all.
type busyObjects struct {
	providers []string
	streaks   []*streak
}

// findHotLoops returns the objects that are written again and again with no cause outside them.
func (c *Checker) findHotLoops(ctx context.Context) (findings []Finding, doubt string, _ error) {
	groups, doubt := c.groupBusyObjects()
	w := &c.writes
	if w.verdicts == nil {
		w.verdicts = map[string]verdict{}
	}
	maps.DeleteFunc(w.verdicts, func(id string, _ verdict) bool { return groups[id] == nil })

	due := maps.Clone(groups)
	maps.DeleteFunc(due, func(id string, _ *busyObjects) bool { return time.Now().Before(w.verdicts[id].until) })
	if err := c.sampleGroups(ctx, due); err != nil {
		return nil, "", err
	}

	for _, id := range slices.Sorted(maps.Keys(w.verdicts)) {
		if found := w.verdicts[id].finding; found != nil {
			findings = append(findings, *found)
		}
	}

	// The core copies what a provider writes from object to object, and so loops along with it.
	isDriver := func(provider string) bool { return c.manifests.isOwn(provider) && provider != catalog.CoreName }
	follows := func(f Finding) bool { return !slices.ContainsFunc(f.Providers, isDriver) }
	if drivers := slices.DeleteFunc(slices.Clone(findings), follows); len(drivers) > 0 {
		findings = drivers
	}
	return findings, doubt, nil
}

// groupBusyObjects returns the busy objects by an ID, and names a streak that is still too short to count.
func (c *Checker) groupBusyObjects() (groups map[string]*busyObjects, doubt string) {
	groups = map[string]*busyObjects{}
	for _, s := range c.writes.streaks {
		var providers []string
		for _, user := range s.writers() {
			if provider, isProvider := c.manifests.accounts[user]; isProvider {
				providers = append(providers, provider)
			}
		}

		switch id := fmt.Sprint(s.group, "/", s.resource, providers); {
		case len(providers) == 0:
		case !s.isBusy():
			if s.count() >= fewestWrites/2 {
				doubt = fmt.Sprintf("%s is being written often, and that may be temporary", s.describe(s.resource))
			}
		case groups[id] == nil:
			groups[id] = &busyObjects{providers, []*streak{s}}
		default:
			groups[id].streaks = append(groups[id].streaks, s)
		}
	}
	return groups, doubt
}

// sampleGroups watches the most written object of each group, all at the same time, and stores the verdicts.
func (c *Checker) sampleGroups(ctx context.Context, groups map[string]*busyObjects) error {
	if len(groups) == 0 {
		return nil
	}

	w, samples := &c.writes, map[string]*sample{}
	others := w.others
	var watches errgroup.Group
	for id, group := range groups {
		s := &sample{streak: slices.MaxFunc(group.streaks, func(a, b *streak) int { return a.count() - b.count() })}
		samples[id], s.writes = s, -s.streak.count()
		watches.Go(func() error { return s.watch(ctx, c.Client) })
	}
	if err := watches.Wait(); err != nil {
		return err
	}

	c.readAudit()
	for id, s := range samples {
		s.writes += s.streak.count()
		w.verdicts[id] = verdict{until: time.Now().Add(sampleFor)}

		// A cluster that is being provisioned keeps its controllers busy with the writes to its other objects.
		if pattern, fix := s.pattern(); pattern != "" && s.writes > w.others-others {
			w.verdicts[id] = verdict{hotLoop(id, groups[id], s, pattern, fix), time.Now().Add(10 * sampleFor)}
		}
	}
	return nil
}

func hotLoop(id string, group *busyObjects, s *sample, pattern, fix string) *Finding {
	verb, what := "writes", s.streak.describe(s.kind)
	if len(group.providers) > 1 {
		verb = "write"
	}
	if more := len(group.streaks) - 1; more > 0 {
		what += fmt.Sprintf(" (and %d more)", more)
	}

	perMinute := float64(s.writes) / sampleFor.Minutes()
	message := fmt.Sprintf("%s %s %s %.0f times a minute, and %s", strings.Join(group.providers, " and "), verb, what, perMinute, pattern)
	return &Finding{Check: "hot-loop", Object: s.kind, Providers: group.providers, Finding: finding.Finding{Message: message, Cure: fix}, id: id}
}

// describe names an object, after its kind or its resource.
func (o object) describe(kind string) string {
	return kind + " " + strings.TrimPrefix(o.namespace+"/"+o.name, "/")
}
