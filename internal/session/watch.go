package session

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/pkg/errors"
	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/tilt-prepare/tilt-prepare/internal/deploy"
	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/status"
)

var (
	// lookEvery is the time between two looks at the cluster, and lookTimeout bounds one.
	lookEvery, lookTimeout = 2 * time.Second, 20 * time.Second
	// slowPatience is how long a cluster that takes connections may be too slow for a look, before that is a problem.
	slowPatience = time.Minute
)

// watcher keeps a Tilt's leases, and notices when the cluster is no longer the one that the Tilt applied to. It is the
// only part of a loop that keeps asking the cluster.
type watcher struct {
	client *kube.Client
	tilt   deploy.Holder
	// cluster is the UID of kube-system at the first look.
	cluster types.UID
	// held are the sets that the Tilt has held.
	held map[string]bool
	// answered is when a look last succeeded, or the first began.
	answered time.Time
}

// Watch runs as long as Tilt does. It fails when the cluster is recreated, and is not ready while the cluster is silent
// or another Tilt has taken over a provider. It also starts again what has crashed, and what Tilt has missed. programs
// are the cluster's if that runs on this machine, and else nil.
func (s *Session) Watch(ctx context.Context, programs Programs) error {
	client, err := s.Connect()
	if err != nil {
		return err
	}

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return status.RunWaker(ctx, s.Loop()) })
	group.Go(func() error { return s.watchCluster(ctx, client, programs) })
	return group.Wait()
}

// watchCluster looks at the cluster until the context ends, or the cluster is found to be another.
func (s *Session) watchCluster(ctx context.Context, client *kube.Client, programs Programs) error {
	w := &watcher{client: client, tilt: s.tilt(), held: map[string]bool{}, answered: time.Now()}
	keeper, report := &reviver{programs: programs}, s.healthReporter(client)

	looking, endLooking := context.WithCancelCause(ctx)
	defer endLooking(nil)
	wait.UntilWithContext(looking, func(ctx context.Context) {
		crash := keeper.crashed()
		if crash != nil {
			report(keeper.state(), crash.Error())
			if err := keeper.reviveIfDue(ctx); err != nil && ctx.Err() == nil {
				fmt.Fprintln(s.Log, "Warning: it could not be started again:", err)
			}
		}

		stop, problem := w.look(ctx)
		if ctx.Err() != nil {
			return
		}
		if stop.Replaced != "" || len(stop.Held) > 0 {
			s.Step.Update(func(step *loop.Step) { step.StopRequest = stop })
		}
		if stop.Replaced != "" {
			endLooking(errors.New(stop.Replaced))
			return
		}

		// A program that was just started counts as running only if it is still there at the next look.
		if crash == nil {
			report(loop.Starting, problem)
		}
	}, lookEvery)
	if ctx.Err() == nil {
		return context.Cause(looking)
	}

	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_ = w.tilt.Expire(last, client) // They run out by themselves, a little later.
	return nil
}

// healthReporter returns a function that logs each change in the cluster's health, and stores it in the step. Its state is
// the step's while there is a problem.
func (s *Session) healthReporter(client *kube.Client) func(state loop.State, problem string) {
	said := "nothing"
	return func(state loop.State, problem string) {
		// The words of a connection's error change from look to look, so only its start is compared.
		topic, _, _ := strings.Cut(problem, "(")
		topic = string(state) + topic
		if topic == said {
			return
		}
		said = topic

		if problem == "" {
			fmt.Fprintf(s.Log, "The cluster %s answers.\n", client.Name)
			s.Step.Set(loop.Ready, "")
			return
		}
		fmt.Fprintln(s.Log, "Warning:", problem)
		s.Step.Set(state, problem)
	}
}

// look checks the cluster, and renews the leases. A cluster that was replaced never comes back, but a problem may pass.
func (w *watcher) look(ctx context.Context) (stop loop.StopRequest, problem string) {
	stop = loop.StopRequest{At: time.Now(), Held: map[string]string{}}
	ctx, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	name := w.client.Name

	// A cluster is known by the UID of its first namespace.
	var namespace metav1.PartialObjectMetadata
	body, err := w.client.Raw(ctx, "/api/v1/namespaces/kube-system")
	if err == nil {
		err = json.Unmarshal(body, &namespace)
		w.cluster = cmp.Or(w.cluster, namespace.UID)
	}
	hasOtherUID := err == nil && namespace.UID != w.cluster
	if kube.IsAnotherCluster(err) || hasOtherUID {
		const fix = "restart Tilt, which then applies everything to the new one"

		// This is for every controller that runs now, also one that has started since the look began.
		stop.At = time.Now()
		stop.Replaced = fmt.Sprintf("the cluster %s was recreated since Tilt started; %s", name, fix)
		return stop, ""
	}

	// A user who may not read kube-system can still hold leases.
	var sets map[string]error
	if err == nil || apierrors.IsForbidden(err) {
		sets, err = w.tilt.Renew(ctx, w.client)
	}
	if err != nil {
		return stop, w.problemOf(err, ctx.Err() != nil)
	}
	w.answered = time.Now()

	// Another Tilt's set is a problem only if it was once this one's.
	var lost []string
	for _, set := range slices.Sorted(maps.Keys(sets)) {
		if sets[set] == nil {
			w.held[set] = true
			continue
		}
		stop.Held[set] = sets[set].Error()
		if w.held[set] {
			lost = append(lost, stop.Held[set])
		}
	}
	return stop, strings.Join(lost, "\n")
}

// problemOf returns what a failed look means, or "" for a cluster that is only slow.
func (w *watcher) problemOf(err error, hasTimedOut bool) string {
	isBusy := apierrors.IsTooManyRequests(err) || apierrors.IsTimeout(err) || apierrors.IsServerTimeout(err)
	isSlow := hasTimedOut || isBusy || utilnet.IsTimeout(err)

	switch name := w.client.Name; {
	case apierrors.IsUnauthorized(err):
		return fmt.Sprintf("the cluster %s refuses the credentials; if that lasts, log in again and restart Tilt", name)
	case !isSlow:
		return fmt.Sprintf("the cluster %s does not answer (%v); start it again or, %s", name, err, kube.RestartAdvice)
	case time.Since(w.answered) > slowPatience:
		return fmt.Sprintf("the cluster %s has been too slow or too busy to answer for over %s (%v); it may need more CPU or memory", name, slowPatience, err)
	}
	return ""
}
