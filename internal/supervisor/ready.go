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

// LastingError is an error of Config.Check that waiting will not end.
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

// Health asks a controller that has been ready whether it still is. If a debugger holds it, paused says where.
func (p *Process) Health(ctx context.Context) (paused string, err error) {
	if p.Paused() == "" {
		err = p.check(ctx)
	}

	// A breakpoint may have hit during the check.
	paused = p.Paused()
	if paused != "" {
		return paused, nil
	}
	return "", err
}

func (p *Process) check(ctx context.Context) error {
	p.mu.Lock()
	check := p.config.Check
	p.mu.Unlock()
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

	// Like the kubelet's probes, this asks whether the server is up, not who it is.
	unverified := &tls.Config{InsecureSkipVerify: true}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return err
	}
	response, err := (&http.Transport{TLSClientConfig: unverified, DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusBadRequest {
		return fmt.Errorf("%s answers %s", address, response.Status)
	}
	return nil
}
