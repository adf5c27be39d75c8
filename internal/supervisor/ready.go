package supervisor

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"
)

// LastingError is an error of a running controller that waiting is unlikely to end.
type LastingError struct{ Err error }

func (e LastingError) Error() string { return e.Err.Error() }

// WaitReady returns once the controller answers. One that a debugger holds counts as ready, since that is what the
// user asked for.
func (p *Process) WaitReady(ctx context.Context) error {
	var notReady error
	for {
		select {
		case <-p.ended:
			return p.cause
		case <-ctx.Done():
			return errors.Join(fmt.Errorf("the controller did not become ready: %w", ctx.Err()), notReady)
		case <-time.After(pollInterval):
		}
		if p.pid() == 0 {
			continue
		}
		notReady = p.check(ctx)
		if notReady == nil || p.Paused() != "" {
			return nil
		}

		// Giving up would end a debugger.
		if errors.As(notReady, new(LastingError)) && !p.HasDebugger() {
			return notReady
		}
	}
}

func (p *Process) check(ctx context.Context) error {
	p.mu.Lock()
	check := p.config.Check
	p.mu.Unlock()
	if isSuspended(p.Child()) {
		return fmt.Errorf("it is suspended; continue it with `kill -CONT %d`", p.Child())
	}
	if len(p.config.ReadyURLs) == 0 && check == nil && !p.settles() {
		return errors.New("it has only just started")
	}
	if check != nil {
		return check(ctx, p.pid())
	}
	for _, address := range p.config.ReadyURLs {
		if err := Probe(ctx, address); err != nil {
			return err
		}
	}
	return nil
}

// Probe fails unless one of Config.ReadyURLs answers.
func Probe(ctx context.Context, address string) error {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()

	if hostPort, isTCP := strings.CutPrefix(address, "tcp://"); isTCP {
		connection, err := new(net.Dialer).DialContext(ctx, "tcp", hostPort)
		if err != nil {
			return err
		}
		return connection.Close()
	}

	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return err
	}
	transport := newTransport()
	transport.DisableKeepAlives = true
	response, err := transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusBadRequest {
		return fmt.Errorf("%s answers %s", address, response.Status)
	}
	return nil
}

// newTransport returns a transport that, like the kubelet's probes, asks whether a server is up and not who it is.
func newTransport() *http.Transport {
	return &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}
}
