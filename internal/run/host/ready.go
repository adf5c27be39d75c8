package host

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"net/url"
	"slices"
	"time"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/supervisor"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/ports"
)

const (
	// A controller that is not ready after searchAfter is looked at that often, for the ports that it really has.
	searchAfter = 500 * time.Millisecond
	reportAfter = 3 * time.Second
	reportEvery = 10 * time.Second
)

// readiness decides when a started controller is ready, and says meanwhile what it waits for.
type readiness struct {
	*endpoint
	nextSearch, nextReport time.Time
	// listening is what the last search found.
	listening []int
}

func (e *endpoint) newReadiness() *readiness {
	return &readiness{endpoint: e, nextSearch: time.Now().Add(searchAfter), nextReport: time.Now().Add(reportAfter)}
}

// check passes once the controller's health check and its webhook server answer.
func (r *readiness) check(ctx context.Context, pid int) error {
	err := cmp.Or(r.checkWebhooks(ctx), r.checkHealth(ctx))
	if err == nil {
		return nil
	}
	if time.Now().After(r.nextSearch) {
		r.search(ctx, pid)
		r.nextSearch = time.Now().Add(searchAfter)
	}
	if len(r.listening) > 0 {
		err = errors.Errorf("%v; it listens on %v", err, r.listening)
	}
	if time.Now().After(r.nextReport) {
		fmt.Fprintf(r.Log, "Waiting for %s: %v\n", r.Provider.Name, err)
		r.nextReport = time.Now().Add(reportEvery)
	}
	return err
}

func (r *readiness) checkHealth(ctx context.Context) error {
	probe, err := url.Parse(r.controller.ReadyURL())
	if err != nil || probe.Host == "" || r.InUse[health] == 0 {
		return nil
	}
	probe.Host = loopback(r.InUse[health])
	return errors.Wrap(supervisor.Probe(ctx, probe.String()), "its health check does not pass")
}

func (r *readiness) checkWebhooks(ctx context.Context) error {
	port := r.InUse[webhooks]
	if r.Provider.Controller.WebhookPort == 0 || port == 0 {
		return nil
	}
	return errors.Wrapf(r.servesWebhooks(ctx, port), "its webhook server does not answer on port %d", port)
}

// servesWebhooks fails unless a port shows the certificate that this start gave the controller. With a certificate
// folder of the user's own, any will do.
func (r *readiness) servesWebhooks(ctx context.Context, port int) error {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	dialer := &tls.Dialer{Config: &tls.Config{InsecureSkipVerify: true}} // It is compared below.
	connection, err := dialer.DialContext(ctx, "tcp", loopback(port))
	if err != nil {
		return err
	}
	defer connection.Close()
	given, _ := pem.Decode(r.serving["tls.crt"])
	shown := connection.(*tls.Conn).ConnectionState().PeerCertificates[0]
	if !bytes.Equal(shown.Raw, given.Bytes) && r.userFlag(certDirFlags) == "" {
		return errors.New("it shows another certificate than the one that it was given, which the cluster would refuse")
	}
	return nil
}

// search finds the ports that the process listens on, since it may ignore a flag that it declares.
func (r *readiness) search(ctx context.Context, pid int) {
	r.listening = nil
	for _, address := range ports.Listening(ctx, pid) {
		r.listening = append(r.listening, int(address.Port()))
	}
	if !slices.Contains(r.listening, r.InUse[health]) && slices.Contains(r.listening, r.inPod(health)) {
		r.found(health, r.inPod(health))
	}
	if r.Provider.Controller.WebhookPort == 0 || slices.Contains(r.listening, r.InUse[webhooks]) {
		return
	}
	for _, port := range r.listening {
		isOther := port == r.InUse[metrics] || port == r.InUse[health] || slices.Contains(debugPorts(r.Provider.Debug), port)
		if !isOther && r.servesWebhooks(ctx, port) == nil {
			r.found(webhooks, port)
			return
		}
	}
}

func (r *readiness) found(p purpose, port int) {
	fmt.Fprintf(r.Log, "%s has its %s port on %d, not on %d, so that is used.\n", r.Provider.Name, p, port, r.InUse[p])
	r.InUse[p] = port
}

// rememberWebhookPort stores a port that was found, so that applying points the cluster there from now on.
func (e *endpoint) rememberWebhookPort(ctx context.Context) error {
	port := e.InUse[webhooks]
	return e.updateListeners(ctx, func() error {
		e.Learned, e.InUse[webhooks] = port, port
		if port == e.Assigned[webhooks] {
			e.Learned = 0
		}
		return nil
	})
}
