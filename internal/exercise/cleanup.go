package exercise

import (
	"context"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tilt-prepare/tilt-prepare/internal/deploy"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
)

// cleanUp ends the lives that earlier runs have left.
func (r *run) cleanUp(ctx context.Context) error {
	return r.endLives(ctx, slices.Clone(r.journal.Lives))
}

// finish takes the webhook out of force, and ends the life that an error or an interrupt has cut short.
func (r *run) finish(ctx context.Context) error {
	if r.gate != nil {
		r.gate.close()
	}
	if r.life == nil {
		return nil
	}
	r.life.release()

	// One that hangs has been waited for already.
	if r.life.hangs || !slices.Contains(r.journal.Lives, r.life) {
		return r.endLives(ctx, nil)
	}
	r.life.inventory = nil
	return r.endLives(ctx, []*life{r.life})
}

// endLives puts back the objects of a move that was cut short, deletes some lives, and then deletes what the runs have made
// for them. What it finds is only a warning, since a life that was cut short proves nothing.
func (r *run) endLives(ctx context.Context, lives []*life) error {
	cleaner := *r
	cleaner.report, cleaner.step = newReport(), ""
	return r.clock.run(ctx, func(ctx context.Context) error {
		if err := unregisterGate(ctx, r.client); err != nil {
			return err
		}
		if err := cleaner.putBack(ctx); err != nil {
			return err
		}
		for _, l := range lives {
			fmt.Fprintf(r.session.Log, "Deleting what is left of %s.\n", l.ID)
			cleaner.life = l
			if err := cleaner.resume(ctx); err != nil {
				return err
			}
			if err := cleaner.endLife(ctx); err != nil {
				return err
			}
		}
		return cleaner.removeNamespaces(ctx)
	})
}

// resume unpauses the life's Clusters, which could otherwise not be deleted, and lets the controllers catch up.
func (r *run) resume(ctx context.Context) error {
	now, err := r.look(ctx, true)
	if err != nil || !slices.ContainsFunc(now.objects, isPausedCluster) {
		return err
	}
	if err := r.setPause(ctx, unpaused); err != nil {
		return err
	}
	_, err = r.rest(ctx)
	return err
}

// removeNamespaces deletes the namespaces that runs have made, unless something is in them.
func (r *run) removeNamespaces(ctx context.Context) error {
	if len(r.journal.Lives) > 0 {
		fmt.Fprintln(r.session.Log, "Some objects stay, since a finalizer is never removed to end a hang. "+
			"The next run tries again to delete them, and so does `tilt-prepare exercise --clean-up`.")
		return nil
	}

	for _, name := range r.journal.Namespaces {
		ref := manifest.CoreRef("Namespace", "", name)
		namespace, err := r.client.Metadata(ctx, ref)
		if err != nil {
			return err
		}
		if namespace == nil {
			continue
		}

		listing, err := r.client.ListAll(ctx, name)
		if err != nil {
			return err
		}
		maps.DeleteFunc(listing.Objects, func(ref manifest.Ref, _ *metav1.ObjectMeta) bool { return comesWithNamespace(ref) })
		if len(listing.Objects)+len(listing.Unread) > 0 {
			fmt.Fprintf(r.session.Log, "%s stays, since it has objects that are not known to be this run's. To delete it with them, run:\n  %s\n",
				ref, deploy.DeleteCommand(r.client, ref))
		} else if _, err := r.client.Delete(ctx, ref, namespace.UID); err != nil {
			return err
		}
	}
	r.journal.Namespaces = nil
	return r.journal.save()
}

// comesWithNamespace reports whether Kubernetes puts an object into each namespace.
func comesWithNamespace(ref manifest.Ref) bool {
	return ref == manifest.CoreRef("ServiceAccount", ref.Namespace, "default") || ref == manifest.CoreRef("ConfigMap", ref.Namespace, "kube-root-ca.crt")
}
