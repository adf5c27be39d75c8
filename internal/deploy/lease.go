package deploy

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"syscall"
	"time"

	"github.com/pkg/errors"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
)

// leaseDuration is how long a Tilt holds a set without renewing. It is waited out only if the holder's machine has
// gone silent: a Tilt that ends gives its leases up, and on its own machine its process is looked for.
const leaseDuration = 30 * time.Second

// Holder is a running Tilt. It holds a Lease for each set that it applies, which keeps a second Tilt off that set.
type Holder struct {
	// User and Host are for people. Machine is what tells machines apart.
	User    string      `json:"user,omitempty"`
	Host    string      `json:"host"`
	Machine string      `json:"machine"`
	Dir     workdir.Dir `json:"dir"`
	PID     int         `json:"pid"`
}

// NewHolder returns the Tilt with that process ID on this machine.
func NewHolder(dir workdir.Dir, pid int) Holder {
	host, _ := os.Hostname() // Without one, the name is empty.
	return Holder{User: os.Getenv("USER"), Host: host, Machine: loop.Machine(), Dir: dir, PID: pid}
}

// is reports whether two holders are the same Tilt.
func (h Holder) is(other Holder) bool {
	return h.Machine == other.Machine && h.Dir == other.Dir && h.PID == other.PID
}

// HasEnded reports whether the holder is known to have ended, which it can be only on its own machine.
func (h Holder) HasEnded() bool {
	return h.Machine == loop.Machine() && errors.Is(syscall.Kill(h.PID, 0), syscall.ESRCH)
}

// lease is a Lease whose holder's identity is a Holder in JSON.
type lease struct{ coordinationv1.Lease }

// leaseRef identifies the Lease of that name, or all for "".
func leaseRef(name string) manifest.Ref {
	return manifest.Ref{APIVersion: "coordination.k8s.io/v1", Kind: "Lease", Namespace: RecordNamespace, Name: name}
}

// holder returns who took the lease, and whether they still hold it.
func (l lease) holder() (holder Holder, holds bool) {
	if l.Spec.HolderIdentity == nil || json.Unmarshal([]byte(*l.Spec.HolderIdentity), &holder) != nil {
		return Holder{}, false
	}
	return holder, l.age() < leaseDuration && !holder.HasEnded()
}

// age returns the time since the lease was renewed.
func (l lease) age() time.Duration {
	if l.Spec.RenewTime == nil {
		return leaseDuration
	}
	return time.Since(l.Spec.RenewTime.Time)
}

// refusal says who holds the lease, and how to take over.
func (l lease) refusal(client *kube.Client) error {
	holder, _ := l.holder()
	machine := holder.Host
	if holder.User != "" {
		machine = holder.User + "@" + machine
	}
	return &finding.Finding{
		Message: fmt.Sprintf("another Tilt holds %s on this cluster: process %d of %s, in %s",
			l.Annotations[ownerAnnotation], holder.PID, machine, holder.Dir),
		Cure: fmt.Sprintf("stop that Tilt, or take over with `%s`, and then try again",
			DeleteCommand(client, leaseRef(l.Name))),
	}
}

// write stores the lease as the holder's, renewed at a time, unless it has changed since it was read.
func (h Holder) write(ctx context.Context, client *kube.Client, l lease, renewed time.Time) error {
	identity, err := json.Marshal(h)
	if err != nil {
		return err
	}
	o := leaseRef(l.Name).Empty()
	o.SetAnnotation(ownerAnnotation, l.Annotations[ownerAnnotation])
	o.Set(coordinationv1.LeaseSpec{
		HolderIdentity: new(string(identity)), RenewTime: &metav1.MicroTime{Time: renewed},
		LeaseDurationSeconds: new(int32(leaseDuration.Seconds())),
	}, "spec")
	if l.UID != "" {
		o.SetResourceVersion(l.ResourceVersion)
		return client.Merge(ctx, o.Ref(), o.Object)
	}
	if err := EnsureNamespace(ctx, client, RecordNamespace); err != nil {
		return err
	}
	return client.Create(ctx, o)
}

// readLease returns the lease of a set. One that is not stored has no UID.
func readLease(ctx context.Context, client *kube.Client, set string) (lease, error) {
	var l lease
	l.Name, l.Annotations = ObjectName(set), map[string]string{ownerAnnotation: set}
	_, err := client.Get(ctx, leaseRef(l.Name), &l)
	return l, err
}

// Hold takes the lease of a set, or fails if another Tilt holds it.
func (h Holder) Hold(ctx context.Context, client *kube.Client, set string) error {
	return client.Retry(ctx, func() error {
		l, err := readLease(ctx, client, set)
		if err != nil {
			return err
		}
		if holder, holds := l.holder(); holds && !holder.is(h) {
			return l.refusal(client)
		}
		err = h.write(ctx, client, l, time.Now())
		if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) {
			return kube.Waiting("%v", err)
		}
		return err
	})
}

// CheckHolder fails if a Tilt in another working directory holds a set. It is for what a person runs beside their own
// Tilt, such as `tilt down`.
func CheckHolder(ctx context.Context, client *kube.Client, set string, dir workdir.Dir) error {
	l, err := readLease(ctx, client, set)
	holder, holds := l.holder()
	isOwn := holder.Machine == loop.Machine() && holder.Dir == dir
	if holds && !isOwn {
		return l.refusal(client)
	}
	return err
}

// Release gives up the lease of a set, if the holder has it.
func (h Holder) Release(ctx context.Context, client *kube.Client, set string) error {
	l, err := readLease(ctx, client, set)
	if holder, _ := l.holder(); holder.is(h) {
		_, err = client.Delete(ctx, leaseRef(l.Name), l.UID)
	}
	return err
}

// Renew renews the holder's leases that are due. It returns, by set, nil for those that it holds and the refusal for
// those that another Tilt does.
func (h Holder) Renew(ctx context.Context, client *kube.Client) (map[string]error, error) {
	leases, err := kube.List[lease](ctx, client, leaseRef(""), "")
	if err != nil {
		return nil, err
	}
	held := map[string]error{}
	for _, l := range leases {
		switch holder, holds := l.holder(); {
		case holder.is(h):
			held[l.Annotations[ownerAnnotation]] = nil
			if l.age() < leaseDuration/3 {
				continue
			}
			if err := h.write(ctx, client, l, time.Now()); err != nil && !apierrors.IsConflict(err) {
				return nil, err
			}
		case holds:
			held[l.Annotations[ownerAnnotation]] = l.refusal(client)
		}
	}
	return held, nil
}

// Expire lets the holder's leases run out now. Renew brings back those that nobody has taken meanwhile.
func (h Holder) Expire(ctx context.Context, client *kube.Client) error {
	leases, err := kube.List[lease](ctx, client, leaseRef(""), "")
	for _, l := range leases {
		if holder, _ := l.holder(); holder.is(h) && err == nil {
			err = h.write(ctx, client, l, time.Unix(0, 0))
		}
	}
	return err
}
