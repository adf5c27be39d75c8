package supervisor

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"strings"
	"time"
)

const accountDir = "/var/run/secrets/kubernetes.io/serviceaccount/"

var errForbidden = errors.New("the pod's service account may not")

// lease is the part of a Lease that its release reads and writes.
type lease struct {
	Metadata json.RawMessage `json:"metadata"`
	Spec     struct {
		HolderIdentity string `json:"holderIdentity"`
		// AcquireTime stays text, since the API server takes it back only with all six decimals.
		AcquireTime          string `json:"acquireTime,omitempty"`
		LeaseDurationSeconds int    `json:"leaseDurationSeconds,omitempty"`
		LeaseTransitions     int    `json:"leaseTransitions"`
	} `json:"spec"`
}

// leases is a client for the Leases of one namespace.
type leases struct {
	url, token string
	client     *http.Client
}

// releaseOwnLeases frees the leases that a controller, which has ended, took in this pod since it started. Few
// controllers do that themselves, and the next one would wait for them to expire. This serves those whose leader
// election no flag in the manifests turns off.
func releaseOwnLeases(account string, started time.Time) error {
	token, err := os.ReadFile(account + "token")
	if err != nil {
		return nil // A pod with no account holds no lease.
	}
	namespace, namespaceErr := os.ReadFile(account + "namespace")
	ca, caErr := os.ReadFile(account + "ca.crt")
	host, hostErr := os.Hostname()
	if err := errors.Join(namespaceErr, caErr, hostErr); err != nil {
		return err
	}
	trusted := &tls.Config{RootCAs: x509.NewCertPool()}
	trusted.RootCAs.AppendCertsFromPEM(ca)
	server := net.JoinHostPort(os.Getenv("KUBERNETES_SERVICE_HOST"), os.Getenv("KUBERNETES_SERVICE_PORT"))
	transport := &http.Transport{TLSClientConfig: trusted, DisableKeepAlives: true}
	return leases{
		url:    fmt.Sprintf("https://%s/apis/coordination.k8s.io/v1/namespaces/%s/leases", server, namespace),
		token:  string(token),
		client: &http.Client{Timeout: 2 * time.Second, Transport: transport},
	}.release(host, started)
}

// release frees the leases that host took since a time. Holders are named HOST or HOST_ID.
func (l leases) release(host string, since time.Time) error {
	var list struct{ Items []lease }
	if err := l.do(http.MethodGet, "", nil, &list); errors.Is(err, errForbidden) {
		return nil // That is usual for a controller with no leader election.
	} else if err != nil {
		return err
	}
	for _, held := range list.Items {
		// Pods on the node's network share a host name, hence the time.
		holder, _, _ := strings.Cut(held.Spec.HolderIdentity, "_")
		if acquired, _ := time.Parse(time.RFC3339, held.Spec.AcquireTime); holder != host || acquired.Before(since) {
			continue
		}
		var metadata struct{ Name string }
		if err := json.Unmarshal(held.Metadata, &metadata); err != nil {
			return err
		}
		// The metadata holds the version, so a lease that another has taken meanwhile is not overwritten.
		held.Spec.HolderIdentity = ""
		if err := l.do(http.MethodPut, "/"+metadata.Name, held, &lease{}); err != nil {
			return fmt.Errorf("releasing %s: %w", metadata.Name, err)
		}
	}
	return nil
}

func (l leases) do(method, path string, body, into any) error {
	data, err := json.Marshal(body)
	if err != nil {
		return err
	}
	request, err := http.NewRequest(method, l.url+path, bytes.NewReader(data))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+l.token)
	request.Header.Set("Content-Type", "application/json")
	response, err := l.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusOK:
		return json.NewDecoder(response.Body).Decode(into)
	case http.StatusForbidden:
		return errForbidden
	}
	return errors.New(response.Status)
}
