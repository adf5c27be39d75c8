package run

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"time"

	"github.com/pkg/errors"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/run/deploy"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
)

// lookTimeout bounds one look at the cluster.
const lookTimeout = 10 * time.Second

var (
	// lookEvery is the time between two looks.
	lookEvery = 2 * time.Second
	// tiltPID returns the process ID of the Tilt that runs this verb. Tilt starts its commands with no shell between.
	tiltPID = os.Getppid
)

// tilt returns the Tilt that runs the verb.
func (s *Session) tilt() deploy.Holder { return deploy.NewHolder(s.dir(), tiltPID()) }

// hold fails if another Tilt holds a set. Under Tilt, it also takes the set.
func (s *Session) hold(ctx context.Context, client *kube.Client, set string) error {
	if s.Resource == "" {
		return deploy.CheckHolder(ctx, client, set, s.dir())
	}
	return s.tilt().Hold(ctx, client, set)
}

// watcher keeps a Tilt's leases, and notices when the cluster is no longer the one that the Tilt applied to.
type watcher struct {
	client *kube.Client
	tilt   deploy.Holder
	// cluster is the UID of kube-system at the first look.
	cluster types.UID
	// held are the sets that the Tilt has held.
	held map[string]bool
}

// sighting is what one look found. All is well if it is empty.
type sighting struct {
	// replaced is for good. silent may pass.
	replaced, silent error
	// lost has the refusal for each set that another Tilt has taken over.
	lost map[string]error
}

// look checks the cluster, and renews the leases.
func (w *watcher) look(ctx context.Context) sighting {
	ctx, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	var namespace metav1.PartialObjectMetadata
	body, err := w.client.Raw(ctx, "/api/v1/namespaces/kube-system")
	if err == nil {
		err = json.Unmarshal(body, &namespace)
		w.cluster = cmp.Or(w.cluster, namespace.UID)
	}
	if kube.IsAnotherCluster(err) || err == nil && namespace.UID != w.cluster {
		return sighting{replaced: &finding.Finding{
			Message: fmt.Sprintf("the cluster %s was recreated, or its credentials have changed, since Tilt started",
				w.client.Name),
			Cure: "restart Tilt, which then applies everything to the new one",
		}}
	}
	var sets map[string]error
	// A user who may not read kube-system can still hold leases.
	if err == nil || apierrors.IsForbidden(err) {
		sets, err = w.tilt.Renew(ctx, w.client)
	}
	if err != nil {
		return sighting{silent: &finding.Finding{
			Message: fmt.Sprintf("the cluster %s does not answer (%v)", w.client.Name, err),
			Cure:    "start it again or, " + kube.RestartAdvice,
		}}
	}
	lost := map[string]error{}
	for set, refusal := range sets {
		if refusal == nil {
			w.held[set] = true
		} else if w.held[set] {
			lost[set] = refusal
		}
	}
	return sighting{lost: lost}
}

// watch shows each look to seen, until that fails, the cluster is replaced, or the context or the Tilt ends.
func (w *watcher) watch(ctx context.Context, seen func(sighting) error) error {
	for tiltPID() == w.tilt.PID {
		found := w.look(ctx)
		if ctx.Err() != nil {
			return nil
		}
		if found.replaced != nil {
			return found.replaced
		}
		if err := seen(found); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(lookEvery):
		}
	}
	return nil
}

// Watch runs as long as Tilt does, and keeps its leases. It fails when the cluster is recreated, and is not ready
// while the cluster is silent or another Tilt has taken over a provider.
func (s *Session) Watch(ctx context.Context) error {
	client, err := s.Connect()
	if err != nil {
		return err
	}
	w, readyFile := &watcher{client: client, tilt: s.tilt(), held: map[string]bool{}}, s.dir().WatchReadyFile()
	defer os.Remove(readyFile)
	said := map[string]bool{}
	sayOnce := func(topic, text string) {
		if !said[topic] {
			fmt.Fprintln(s.Log, text)
		}
		said[topic] = true
	}
	err = w.watch(ctx, func(found sighting) error {
		if found.silent == nil && len(found.lost) == 0 {
			sayOnce("well", fmt.Sprintf("The cluster %s answers.", client.Name))
			said = map[string]bool{"well": true}
			return files.Write(readyFile, fmt.Appendln(nil, os.Getpid()), files.Public)
		}
		delete(said, "well")
		if found.silent != nil {
			sayOnce("silent", "Warning: "+found.silent.Error())
		}
		for set, refusal := range found.lost {
			sayOnce(set, "Warning: "+refusal.Error())
		}
		return os.RemoveAll(readyFile)
	})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_ = w.tilt.Expire(ctx, client) // They run out by themselves, a little later.
	return nil
}

// whileHolding runs a provider's process. Under Tilt, it ends the process when another Tilt takes the provider over or
// the cluster is recreated, so that two builds never reconcile side by side.
func (s *Session) whileHolding(
	ctx context.Context, client *kube.Client, name string, run func(context.Context) error,
) error {
	set := deploy.ProviderRecord(name)
	holdCtx, cancel := kube.WithApplyTimeout(ctx, s.Plan.Cluster.ApplyTimeout)
	defer cancel()
	if err := s.hold(holdCtx, client, set); err != nil {
		return err
	}
	if s.Resource == "" {
		return run(ctx)
	}
	ctx, stop := context.WithCancel(ctx)
	watched := make(chan error, 1)
	go func() {
		defer stop()
		w := &watcher{client: client, tilt: s.tilt(), held: map[string]bool{set: true}}
		watched <- w.watch(ctx, func(found sighting) error { return found.lost[set] })
	}()
	err := run(ctx)
	stop()
	return cmp.Or(errors.Wrapf(<-watched, "%s was stopped", name), err)
}
