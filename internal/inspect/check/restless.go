package check

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pkg/errors"
)

const (
	// restlessRate is the most reconciles of one object in a second that may be honest polling.
	restlessRate = 2
	// reconcilesPerWrite is how many reconciles any write in the cluster may honestly start.
	reconcilesPerWrite = 10
	// countEvery is the time between two readings of the metrics while nothing is in doubt. Each costs the controller a little.
	countEvery = 30 * time.Second
)

// counters are the reconcile counts of the user's controllers.
type counters struct {
	byProvider map[string]*counted
	next       time.Time
}

// counted is the last reading of one provider's metrics.
type counted struct {
	err      error
	launched time.Time
	last     reading
	// busySince has, for each of its controllers that has been busy at each reading since some, that reading.
	busySince map[string]reading
	findings  []Finding
}

// reading is the counts at one time.
type reading struct {
	at time.Time
	// reconciles are by controller, without those that have failed. writes are all in the cluster.
	reconciles map[string]int
	writes     int
}

// rateSince returns a controller's reconciles per second since an earlier reading, without those that writes may explain.
func (r reading) rateSince(earlier reading, controller string) float64 {
	unexplained := r.reconciles[controller] - earlier.reconciles[controller] - reconcilesPerWrite*(r.writes-earlier.writes)
	return float64(unexplained) / r.at.Sub(earlier.at).Seconds()
}

// findRestless returns the controllers that reconcile the same objects without rest, though they write nothing.
func (c *Checker) findRestless(ctx context.Context) (findings []Finding, doubt string, _ error) {
	all := &c.counters
	isDue := time.Now().After(all.next)
	known := all.byProvider
	all.byProvider = map[string]*counted{}

	for _, provider := range slices.Sorted(maps.Keys(c.manifests.own)) {
		controller, p := c.controllers[provider], known[provider]
		if controller.Launched.IsZero() {
			continue
		}
		if p == nil || !p.launched.Equal(controller.Launched) {
			p = &counted{launched: controller.Launched, busySince: map[string]reading{}}
		}
		all.byProvider[provider] = p

		if isDue {
			open, err := c.count(ctx, provider, controller.MetricsURL, p)
			if err != nil {
				return nil, "", err
			}
			doubt = cmp.Or(doubt, open)
		}
		findings = append(findings, p.findings...)
	}

	if isDue && doubt == "" {
		all.next = time.Now().Add(countEvery)
	}
	return findings, doubt, nil
}

// count takes a reading of a provider's metrics, and judges each of its controllers that has been busy for long enough.
func (c *Checker) count(ctx context.Context, provider, address string, p *counted) (doubt string, _ error) {
	earlier, now := p.last, reading{at: time.Now(), writes: c.writes.all}
	if now.reconciles, p.err = readReconciles(ctx, address); p.err != nil {
		return "", nil
	}
	p.last, p.findings = now, nil

	for _, controller := range slices.Sorted(maps.Keys(now.reconciles)) {
		since, wasBusy := p.busySince[controller]
		switch {
		case earlier.at.IsZero() && now.reconciles[controller] > fewestWrites*restlessRate:
			since = now // Only a second reading can tell.
		case earlier.at.IsZero() || now.rateSince(earlier, controller) <= restlessRate:
			delete(p.busySince, controller)
			continue
		case !wasBusy:
			since = earlier
		}
		p.busySince[controller] = since

		if now.at.Sub(since.at) < hotAfter {
			doubt = fmt.Sprintf("the controller %s of %s has reconciled often, and that may be temporary", controller, provider)
			continue
		}
		objects, err := c.countObjects(ctx, controller)
		if err != nil {
			return "", err
		}
		if rate := now.rateSince(since, controller); rate > float64(restlessRate*objects) {
			found := newFinding("hot-loop", controller, provider,
				fmt.Sprintf("%s runs its controller %s %.0f times a minute for at most %d objects, and no write explains that", provider, controller, 60*rate, objects),
				"look for a RequeueAfter that is too short, such as one with no unit, and for a watch whose handler adds the object again")
			found.id = "restless" + provider + controller
			p.findings = append(p.findings, found)
		}
	}
	return doubt, nil
}

// countObjects returns how many objects a controller may have. It is named after its kind, unless its author chose a name.
func (c *Checker) countObjects(ctx context.Context, controller string) (int, error) {
	listing, err := c.Client.ListAll(ctx, "")
	if err != nil {
		return 0, err
	}
	ofKind, custom := 0, 0
	for ref := range listing.Objects {
		if strings.EqualFold(ref.Kind, controller) {
			ofKind++
		}
		if ref.IsCustom() {
			custom++
		}
	}
	return cmp.Or(ofKind, custom, 1), nil
}

// reconcileTotal matches a line of controller-runtime's counter.
var reconcileTotal = regexp.MustCompile(`(?m)^controller_runtime_reconcile_total\{controller="([\w./-]+)",result="(\w+)"\} (\S+)$`)

// readReconciles returns how many reconciles of each controller have not failed. Those that fail slow down by themselves.
func readReconciles(ctx context.Context, address string) (map[string]int, error) {
	if address == "" {
		return nil, errors.New("it is not known to serve metrics; that needs `run: host`, and a flag such as --metrics-bind-address")
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, errors.Wrap(err, "its metrics do not answer")
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, errors.Errorf("%s answers %s, as metrics do that need TLS or a token", address, response.Status)
	}

	text, err := io.ReadAll(response.Body)
	reconciles := map[string]int{}
	for _, match := range reconcileTotal.FindAllStringSubmatch(string(text), -1) {
		if count, _ := strconv.ParseFloat(match[3], 64); match[2] != "error" { // Text that is no number gives 0.
			reconciles[match[1]] += int(count)
		}
	}
	if err == nil && len(reconciles) == 0 {
		err = errors.New("its metrics lack controller-runtime's counters")
	}
	return reconciles, err
}
