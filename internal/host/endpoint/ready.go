package endpoint

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest/workload"
	"github.com/tilt-prepare/tilt-prepare/internal/supervisor"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/progress"
)

const (
	// A controller that is not ready after searchAfter is looked at that often, for the ports that it really has.
	searchAfter = 500 * time.Millisecond
	reportAfter = 3 * time.Second
	reportEvery = 10 * time.Second
)

var errOtherCertificate = errors.New("it shows another certificate than the one that it was given")

// certificateGrace is how long a server may show a stand-in before it has loaded its certificate.
var certificateGrace = 3 * time.Second

// Check returns the test for whether a controller that has just been given a certificate is ready. While the test
// fails, it looks for the ports that the process really has, and says what it waits for. It is nil for a controller
// that has nothing to ask.
func (e *Endpoint) Check(certificate []byte) func(ctx context.Context, pid int) error {
	if e.inPod(webhooks) == 0 && e.inPod(health) == 0 {
		return nil
	}

	nextSearch, nextReport := time.Now().Add(searchAfter), time.Now().Add(reportAfter)
	var listening []int
	var firstOtherCertificate time.Time
	return func(ctx context.Context, pid int) error {
		err := e.checkWebhooks(ctx, certificate)
		if probe := e.HealthURL(); err == nil && probe != "" {
			err = errors.Wrap(supervisor.Probe(ctx, probe), "its health check does not pass")
		}
		if err == nil {
			// From now on a single failure may only be a breakpoint.
			nextSearch, nextReport = time.Now().Add(reportEvery), time.Now().Add(reportEvery)
			return nil
		}

		if errors.Is(err, errOtherCertificate) {
			firstOtherCertificate = cmp.Or(firstOtherCertificate, time.Now())
			if time.Since(firstOtherCertificate) >= certificateGrace {
				return supervisor.LastingError{Err: err}
			}
		}

		if time.Now().After(nextSearch) {
			listening, nextSearch = e.search(ctx, pid, certificate), time.Now().Add(searchAfter)
		}
		if len(listening) > 0 {
			err = errors.Errorf("%v; it listens on %v", err, listening)
		}

		if time.Now().After(nextReport) {
			progress.SayWait(e.log, "Waiting for %s: %v", e.provider.Name, err)
			nextReport = time.Now().Add(reportEvery)
		}
		return err
	}
}

// HealthURL returns the address of the controller's health check, or "" if it has none.
func (e *Endpoint) HealthURL() string {
	probe, err := url.Parse(e.Container.ReadyURL())
	if err != nil || probe.Host == "" || e.ports.InUse[health] == 0 {
		return ""
	}
	probe.Host = loopback(e.ports.InUse[health])
	return probe.String()
}

func (e *Endpoint) checkWebhooks(ctx context.Context, certificate []byte) error {
	port := e.WebhookPort()
	if e.inPod(webhooks) == 0 || port == 0 {
		return nil
	}
	return errors.Wrapf(e.servesWebhooks(ctx, port, certificate), "its webhook server does not answer on port %d", port)
}

// servesWebhooks fails unless a port shows the certificate. With a certificate folder of the user's own, any will do.
func (e *Endpoint) servesWebhooks(ctx context.Context, port int, certificate []byte) error {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	dialer := &tls.Dialer{Config: &tls.Config{InsecureSkipVerify: true}} // It is compared below.
	connection, err := dialer.DialContext(ctx, "tcp", loopback(port))
	if err != nil {
		return err
	}
	defer connection.Close()

	given, _ := pem.Decode(certificate)
	shown := connection.(*tls.Conn).ConnectionState().PeerCertificates[0]
	if !bytes.Equal(shown.Raw, given.Bytes) && e.userFlag(certDirFlags) == "" {
		return fmt.Errorf("%w, which the cluster would refuse. If it makes its own, turn that off with extra_args, and have it "+
			"read the one in $TMPDIR/%s; or else %s",
			errOtherCertificate, strings.TrimPrefix(workload.DefaultCertDir, "/tmp/"), workload.PodFix(e.plan.Cluster))
	}
	return nil
}

// search returns the ports that the process listens on, and takes them over, since a controller may ignore a flag that
// it declares.
func (e *Endpoint) search(ctx context.Context, pid int, certificate []byte) (listening []int) {
	for _, address := range loop.ListeningPorts(ctx, pid) {
		listening = append(listening, int(address.Port()))
	}

	inUse := e.ports.InUse
	if !slices.Contains(listening, inUse[health]) && slices.Contains(listening, e.inPod(health)) {
		e.found(health, e.inPod(health))
	}

	if e.inPod(webhooks) == 0 || slices.Contains(listening, inUse[webhooks]) {
		return listening
	}
	for _, port := range listening {
		isOther := port == inUse[metrics] || port == inUse[health] || slices.Contains(debugPorts(e.provider.Debug), port)
		if !isOther && e.servesWebhooks(ctx, port, certificate) == nil {
			e.found(webhooks, port)
			break
		}
	}
	return listening
}

func (e *Endpoint) found(p purpose, port int) {
	fmt.Fprintf(e.log, "%s has its %s port on %d, not on %d, so that is used.\n", e.provider.Name, p, port, e.ports.InUse[p])
	e.ports.InUse[p] = port
}

// RememberWebhookPort stores a port that was found, so that applying points the cluster there from now on.
func (e *Endpoint) RememberWebhookPort(ctx context.Context) error {
	found := maps.Clone(e.ports.InUse)
	return e.updateListeners(ctx, func() error {
		e.ports.Learned, e.ports.InUse = found[webhooks], found
		if found[webhooks] == e.ports.Assigned[webhooks] {
			e.ports.Learned = 0
		}
		return nil
	})
}
