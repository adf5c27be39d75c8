package podenv

import (
	"net"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

func TestAPodsAddressIsNeverAName(t *testing.T) {
	for _, path := range []string{"status.podIP", "status.podIPs", "status.hostIP"} {
		if got := (&Pod{Address: "host.docker.internal"}).field(path); net.ParseIP(got) == nil {
			t.Errorf("%s is %q", path, got)
		}
	}
}

func TestANameForTheHostBecomesItsOwnAddress(t *testing.T) {
	offline := []net.IP{net.ParseIP("127.0.0.1"), net.ParseIP("fe80::1"), net.ParseIP("169.254.1.1")}
	online := append(offline[:3:3], net.ParseIP("2001:db8::7"), net.ParseIP("192.168.1.7"))
	for _, test := range []struct {
		platform, address string
		own               []net.IP
		want              string
	}{
		{"Docker on Linux", "172.18.0.1", online, "172.18.0.1"},
		{"Docker Desktop on a Mac", "host.docker.internal", online, "192.168.1.7"},
		{"podman on a Mac with no network", "host.containers.internal", offline, "127.0.0.1"},
		{"host_address", "localhost", online, "127.0.0.1"},
	} {
		fixture.Equal(t, test.platform+": "+ipFor(test.address, test.own), test.platform+": "+test.want)
	}
}
