package embedded

import (
	"cmp"
	"context"
	"fmt"
	"runtime"

	"golang.org/x/mod/semver"
)

// etcd listens on Unix sockets in the cluster's folder, which no other user can enter. It takes them in the form
// HOST:PORT, and they are relative because the system allows a socket only a short path.
const etcdClientURL, etcdPeerURL = "unix://etcd-client:0", "unix://etcd-peer:0"

// etcdOnAnyArch is the variable without which an old etcd refuses to run on Arm.
const etcdOnAnyArch = "ETCD_UNSUPPORTED_ARCH=" + runtime.GOARCH

// etcdVersion is a release of etcd, such as v3.6.8. It is "" if the program does not tell, which counts as the oldest.
type etcdVersion string

// askEtcdVersion asks a program for its version, and warns of one that is too old for the watch cache.
func (c *Cluster) askEtcdVersion(ctx context.Context, program string) etcdVersion {
	version := etcdVersion(askVersion(ctx, program))
	if ctx.Err() == nil && !version.allowsWatchCache() {
		fmt.Fprintf(c.Log, "Warning: the version of %s is %s, so the API server runs without its watch cache. Controllers then "+
			"reconcile every object again about every ten minutes, which can hide a missing watch. Replace it with etcd "+
			"3.5.13 or later.\n", program, cmp.Or(version, "unknown"))
	}
	return version
}

func (v etcdVersion) atLeast(other string) bool { return semver.Compare(string(v), other) >= 0 }

// allowsWatchCache reports whether etcd tells the progress of a watch correctly, by the API server's own rule. With any
// other, the cache refuses the streaming lists that informers begin with.
//
// Only the cache sends the bookmarks that keep an idle watch's version fresh. Without them etcd's compaction overtakes
// that version, and the informer lists again.
func (v etcdVersion) allowsWatchCache() bool {
	hasBackport := v.atLeast("v3.4.31") && !v.atLeast("v3.5.0-0")
	return v.atLeast("v3.5.13") || hasBackport
}

func etcdFlags(version etcdVersion) []string {
	flags := []string{
		"--data-dir=etcd", "--enable-grpc-gateway=false",
		"--listen-client-urls=" + etcdClientURL, "--advertise-client-urls=" + etcdClientURL,
		"--listen-peer-urls=" + etcdPeerURL, "--initial-advertise-peer-urls=" + etcdPeerURL,
		"--initial-cluster=default=" + etcdPeerURL,
		// Some providers' CRDs are over the default limit.
		"--max-request-bytes=4194304",
	}

	// The cache of an idle kind learns the current version from these notices. The interval is kubeadm's.
	switch {
	case version.atLeast("v3.6.0"):
		return append(flags, "--watch-progress-notify-interval=5s")
	case version.allowsWatchCache():
		return append(flags, "--experimental-watch-progress-notify-interval=5s")
	}
	return flags
}
