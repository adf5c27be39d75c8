package logs

import (
	"iter"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest/workload"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// AuditedRequest is one request that the API server has answered. A create has no name.
type AuditedRequest struct {
	kube.Access
	At time.Time
	// Version is that of the API group, and Code is the HTTP status of the answer.
	Version  string
	Code     int
	IsDryRun bool
}

// AsksToWrite reports whether the request has a verb that writes, whatever came of it.
func (r AuditedRequest) AsksToWrite() bool {
	return slices.Contains([]string{"create", "update", "patch", "delete"}, r.Verb)
}

// IsWrite reports whether the request was a write that the server took, though it may have changed nothing.
func (r AuditedRequest) IsWrite() bool { return r.Code/100 == 2 && !r.IsDryRun && r.AsksToWrite() }

// AuditedRequests yields the requests that a log has not given yet.
func AuditedRequests(log *files.LogReader) iter.Seq[AuditedRequest] {
	return func(yield func(AuditedRequest) bool) {
		for line, found := log.Line(); found; line, found = log.Line() {
			if request, isRequest := parseAuditLine(line); isRequest && !yield(request) {
				return
			}
		}
	}
}

// parseAuditLine reads a line of the form `TIME AUDIT: id="…" method="…" user="…" … uri="…" response="…"`.
func parseAuditLine(line string) (r AuditedRequest, isRequest bool) {
	stamp, rest, _ := strings.Cut(line, " AUDIT: ")
	at, err := time.Parse(time.RFC3339Nano, stamp)
	if err != nil {
		return r, false
	}

	var uri string
	r.At = at
	for rest != "" {
		name, after, _ := strings.Cut(strings.TrimPrefix(rest, " "), "=")
		quoted, err := strconv.QuotedPrefix(after)
		if err != nil {
			return r, false
		}
		value := quoted[1 : len(quoted)-1]
		rest = after[len(quoted):]
		switch name {
		case "method":
			r.Verb = value
		case "user":
			r.User = value
		case "uri":
			uri = value
		case "response":
			r.Code, _ = strconv.Atoi(value) // Text that is no number gives 0.
		}
	}

	address, err := url.ParseRequestURI(uri)
	if err != nil {
		return r, false
	}
	r.IsDryRun = strings.Contains(address.RawQuery, "dryRun=")
	r.readPath(address.Path)
	return r, true
}

// readPath takes the resource from a path, by the API server's own rules.
func (r *AuditedRequest) readPath(path string) {
	parts := strings.Split(strings.Trim(path, "/"), "/")
	switch {
	case parts[0] == "api" && len(parts) > 2:
		r.Version, parts = parts[1], parts[2:]
	case parts[0] == "apis" && len(parts) > 3:
		r.Group, r.Version, parts = parts[1], parts[2], parts[3:]
	default:
		r.Path = path
		return
	}

	if len(parts) > 2 && parts[0] == "namespaces" && parts[2] != "status" && parts[2] != "finalize" {
		r.Namespace, parts = parts[1], parts[2:]
	}
	parts = append(parts, "", "")
	r.Resource, r.Name, r.Subresource = parts[0], parts[1], parts[2]
}

// Accounts maps the user name of each service account to the provider that runs as it.
type Accounts map[string]string

// AccountsOf returns the accounts of providers. One that several share goes to the first.
func AccountsOf(providers []plan.Provider) Accounts {
	accounts := Accounts{}
	for _, provider := range slices.Backward(providers) {
		for _, container := range workload.OfProvider(&provider) {
			accounts[kube.AccountUser(container.Object.GetNamespace(), container.ServiceAccount())] = provider.Name
		}
	}
	return accounts
}

// Name returns a user's provider, or else the user.
func (a Accounts) Name(user string) string {
	if provider, found := a[user]; found {
		return provider
	}
	return user
}
