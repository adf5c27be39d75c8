package session

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/pkg/errors"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tilt-prepare/tilt-prepare/internal/deploy"
	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/pod"
	"github.com/tilt-prepare/tilt-prepare/internal/status"
	"github.com/tilt-prepare/tilt-prepare/internal/supervisor"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// lookTimeout bounds one look at the cluster.
const lookTimeout = 10 * time.Second

const (
	// retryEvery is how often the watcher looks for a resource that is due to start again.
	retryEvery = 250 * time.Millisecond
	// catchUpEvery is how often it compares the files with what Tilt has acted on, which means reading them.
	catchUpEvery = 10 * time.Second
)

// lookEvery is the time between two looks at the cluster.
var lookEvery = 2 * time.Second

// watcher keeps a Tilt's leases, and notices when the cluster is no longer the one that the Tilt applied to. It is the
// only part of a loop that keeps asking the cluster.
type watcher struct {
	client *kube.Client
	tilt   deploy.Holder
	// cluster is the UID of kube-system at the first look.
	cluster types.UID
	// held are the sets that the Tilt has held.
	held map[string]bool
}

// Watch runs as long as Tilt does. It fails when the cluster is recreated, and is not ready while the cluster is silent
// or another Tilt has taken over a provider. It also starts again what has crashed, and what Tilt has missed. programs
// are the cluster's if that runs on this machine, and else nil.
func (s *Session) Watch(ctx context.Context, programs Programs) error {
	client, err := s.Connect()
	if err != nil {
		return err
	}

	defer s.helpTilt(ctx, client)()

	w := &watcher{client: client, tilt: s.tilt(), held: map[string]bool{}}
	keeper, tell := &reviver{programs: programs}, s.tellerOf(client)
	for ; ctx.Err() == nil; sleep(ctx, lookEvery) {
		crash := keeper.crashed()
		if crash != nil {
			tell(keeper.state(), crash.Error())
			if err := keeper.reviveIfDue(ctx); err != nil && ctx.Err() == nil {
				fmt.Fprintln(s.Log, "Warning: it could not be started again:", err)
			}
		}

		objection, trouble := w.look(ctx)
		if ctx.Err() != nil {
			break
		}
		if objection.Replaced != "" || len(objection.Held) > 0 {
			_ = s.loop().Object(objection) // The next look tries again.
		}
		if objection.Replaced != "" {
			return errors.New(objection.Replaced)
		}

		// A program that was just started counts as running only if it is still there at the next look.
		if crash == nil {
			tell(loop.Starting, trouble)
		}
	}

	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_ = w.tilt.Expire(last, client) // They run out by themselves, a little later.
	return nil
}

// helpTilt starts to make up for what Tilt does not do by itself: starting again what is due, acting on a change that
// it has missed, and showing a pod's crashes. The function that it returns ends that.
func (s *Session) helpTilt(ctx context.Context, client *kube.Client) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	ofFiles, ofPods := &status.Judge{Loop: s.loop()}, &status.Judge{Loop: s.loop()}
	ofPods.AskPod = func(ctx context.Context, provider *plan.Provider) (supervisor.Status, bool, error) {
		return pod.Ask(ctx, client, s.dir(), provider)
	}

	var helpers sync.WaitGroup
	helpers.Go(func() { every(ctx, retryEvery, s.loop().WakeDue) })
	helpers.Go(func() { every(ctx, catchUpEvery, func() { ofFiles.CatchUp(ctx) }) })
	helpers.Go(func() { every(ctx, catchUpEvery, func() { ofPods.ShowCrashes(ctx) }) })
	return func() {
		cancel()
		helpers.Wait()
	}
}

// tellerOf returns a function that puts a new trouble, or the end of one, into the log and the step. Its state is the
// step's while there is a trouble.
func (s *Session) tellerOf(client *kube.Client) func(state loop.State, trouble string) {
	said := "nothing"
	return func(state loop.State, trouble string) {
		// The words of a connection's error change from look to look, so only its start is compared.
		topic, _, _ := strings.Cut(trouble, "(")
		if topic = string(state) + topic; topic == said {
			return
		}
		said = topic

		if trouble == "" {
			fmt.Fprintf(s.Log, "The cluster %s answers.\n", client.Name)
			s.Step.Set(loop.Ready, "")
			return
		}
		fmt.Fprintln(s.Log, "Warning:", trouble)
		s.Step.Set(state, trouble)
	}
}

// look checks the cluster, and renews the leases. A cluster that was replaced never comes back, but a trouble may pass.
func (w *watcher) look(ctx context.Context) (objection loop.Objection, trouble string) {
	objection = loop.Objection{At: time.Now(), Held: map[string]string{}}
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
	if kube.IsAnotherCluster(err) || err == nil && namespace.UID != w.cluster {
		const cure = "restart Tilt, which then applies everything to the new one"
		objection.Replaced = fmt.Sprintf("the cluster %s was recreated since Tilt started; %s", name, cure)
		return objection, ""
	}

	// A user who may not read kube-system can still hold leases.
	var sets map[string]error
	if err == nil || apierrors.IsForbidden(err) {
		sets, err = w.tilt.Renew(ctx, w.client)
	}
	if apierrors.IsUnauthorized(err) {
		return objection, fmt.Sprintf("the cluster %s refuses the credentials; if that lasts, log in again and restart Tilt", name)
	} else if err != nil {
		return objection, fmt.Sprintf("the cluster %s does not answer (%v); start it again or, %s", name, err, kube.RestartAdvice)
	}

	// Another Tilt's set is a trouble only if it was once this one's.
	var lost []string
	for _, set := range slices.Sorted(maps.Keys(sets)) {
		if sets[set] == nil {
			w.held[set] = true
			continue
		}
		if objection.Held[set] = sets[set].Error(); w.held[set] {
			lost = append(lost, objection.Held[set])
		}
	}
	return objection, strings.Join(lost, "\n")
}

// sleep waits for a time, or until the context ends.
func sleep(ctx context.Context, duration time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(duration):
	}
}

// every calls a function with pauses between, until the context ends.
func every(ctx context.Context, pause time.Duration, call func()) {
	for sleep(ctx, pause); ctx.Err() == nil; sleep(ctx, pause) {
		call()
	}
}
