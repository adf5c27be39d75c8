package exercise

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/pkg/errors"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/tilt-prepare/tilt-prepare/internal/cluster"
	"github.com/tilt-prepare/tilt-prepare/internal/host/endpoint"
	"github.com/tilt-prepare/tilt-prepare/internal/inspect/logs"
	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/digest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
)

// gatePatience is how long the API server may take to make its first call.
var gatePatience = 20 * time.Second

// gate is a validating webhook that sees the writes of the user's providers, and refuses those that a life's rule says. The
// API server ignores it while it does not answer, so it is out of force as soon as this process ends, in whatever way.
type gate struct {
	accounts logs.Accounts
	life     atomic.Pointer[life]
	// isCalled is set once the API server has reached it.
	isCalled atomic.Bool
	close    func()
}

// write is one request of a provider to change an object.
type write struct {
	provider, operation, subresource string
	// object is what it would store, or what it would delete.
	object *manifest.Object
	// changed has the new value of each path that an update changes, and "" for one that it removes.
	changed map[string]string
}

func (w write) String() string {
	text := fmt.Sprintf("%s has %sd %s", w.provider, strings.ToLower(w.operation), w.object.Ref())
	if paths := w.paths(); len(paths) > 0 {
		text += ": " + strings.Join(paths[:min(len(paths), 4)], ", ")
	}
	return text
}

// fieldOfPath matches a path up to its first list, and with the type of a condition.
var fieldOfPath = regexp.MustCompile(`^[^[]*(\[\pL+\])?`)

// paths returns the changed paths, without what tells one item of a list from another.
func (w write) paths() (paths []string) {
	for path := range w.changed {
		paths = append(paths, fieldOfPath.FindString(path))
	}
	return slices.Compact(slices.Sorted(slices.Values(paths)))
}

// admissionReview is the part of Kubernetes' AdmissionReview that the gate uses.
type admissionReview struct {
	metav1.TypeMeta
	Request *struct {
		UID                    types.UID
		Operation, SubResource string
		UserInfo               struct{ Username string }
		Object, OldObject      *manifest.Object
		DryRun                 bool
	} `json:"request,omitempty"`
	Response admissionResponse `json:"response"`
}

type admissionResponse struct {
	UID     types.UID      `json:"uid"`
	Allowed bool           `json:"allowed"`
	Status  *metav1.Status `json:"status,omitempty"`
}

func (g *gate) ServeHTTP(response http.ResponseWriter, request *http.Request) {
	var review admissionReview
	if err := json.NewDecoder(request.Body).Decode(&review); err != nil || review.Request == nil {
		http.Error(response, "this is no AdmissionReview", http.StatusBadRequest)
		return
	}
	g.isCalled.Store(true)

	review.Response = admissionResponse{UID: review.Request.UID, Allowed: true}
	if w, isWrite := g.writeOf(review); isWrite && g.life.Load() != nil && g.life.Load().admit(w) {
		// A server's error is what an outage looks like. A client would repeat a conflict at once, and `check` would
		// take a 403 for the provider's fault.
		review.Response.Allowed = false
		review.Response.Status = &metav1.Status{Code: http.StatusInternalServerError, Message: "tilt-prepare exercise refuses this write on purpose"}
	}
	review.Request = nil
	_ = json.NewEncoder(response).Encode(review) // The API server then lets the write pass.
}

// writeOf returns the write that a review asks about, unless it is a dry run, or stores nothing that a life could have.
func (g *gate) writeOf(review admissionReview) (w write, isWrite bool) {
	request := review.Request
	w = write{
		provider: g.accounts[request.UserInfo.Username], operation: request.Operation, subresource: request.SubResource,
		object: cmp.Or(request.Object, request.OldObject), changed: map[string]string{},
	}
	if w.provider == "" || request.DryRun || w.object == nil || w.object.GetUID() == "" || w.object.GetKind() == "Event" {
		return w, false
	}

	if request.Object != nil && request.OldObject != nil {
		was, is := manifest.Flatten(request.OldObject.Object), manifest.Flatten(request.Object.Object)
		for _, path := range slices.Concat(slices.Collect(maps.Keys(was)), slices.Collect(maps.Keys(is))) {
			isSame := was[path] == is[path] || (isZero(was[path]) && isZero(is[path]))
			if !isSame {
				w.changed[path] = is[path]
			}
		}
	}
	return w, true
}

// gateRef names the webhook's configuration. Two machines may share a cluster.
func gateRef() manifest.Ref {
	name := "tilt-prepare-exercise-" + digest.Of(loop.Machine())[:8]
	return manifest.Ref{APIVersion: "admissionregistration.k8s.io/v1", Kind: "ValidatingWebhookConfiguration", Name: name}
}

// openGate starts the gate, unless that has been tried. Only on the embedded cluster is it an error if that fails.
func (r *run) openGate(ctx context.Context) error {
	if r.gate != nil || r.noGate != "" {
		return nil
	}
	g := &gate{accounts: r.providers.accounts, close: func() {}}
	err := r.registerGate(ctx, g)
	if err == nil {
		r.gate = g
		return nil
	}

	g.close()
	if r.session.Plan.Cluster.Embedded || ctx.Err() != nil {
		return err
	}
	r.noGate = "it needs a webhook on this machine: " + err.Error()
	r.addLack("which provider makes each write, since that needs a webhook on this machine")
	return unregisterGate(ctx, r.client)
}

// registerGate serves the gate, and returns once the API server calls it.
func (r *run) registerGate(ctx context.Context, g *gate) error {
	address, err := endpoint.Address(ctx, r.client, r.session.Plan.Cluster)
	if err != nil {
		return err
	}
	ca, err := cluster.LoadCA(ctx, workdir.Dir(r.session.Plan.Dir).CA(), time.Now())
	if err != nil {
		return err
	}
	url, err := g.serve(ctx, address, ca)
	if err != nil {
		return err
	}
	if _, err := r.client.Apply(ctx, g.configuration(url, ca.PEM(), r.life.namespaces())); err != nil {
		return err
	}

	r.clock.waitFor("the API server has not called this machine yet")
	probe := manifest.CoreRef("ConfigMap", r.life.rendered.Namespace(), gateRef().Name).Empty()
	err = wait.PollUntilContextTimeout(ctx, tick, gatePatience, true, func(ctx context.Context) (bool, error) {
		err := r.client.DryRunCreate(ctx, probe)
		return g.isCalled.Load(), err
	})
	if err != nil && !g.isCalled.Load() {
		return errors.Errorf("the API server cannot reach it at %s; see host_address in the settings", address)
	}
	return err
}

// serve starts the gate's server, and returns its URL. The path is random, so that nobody else can call it.
func (g *gate) serve(ctx context.Context, address string, ca *cluster.LocalCA) (url string, _ error) {
	certificate, key, err := ca.Issue(time.Now(), address)
	if err != nil {
		return "", err
	}
	pair, err := tls.X509KeyPair(certificate, key)
	if err != nil {
		return "", err
	}

	// A cluster in a container reaches this machine at an address that may be none of its own.
	local := ""
	if net.ParseIP(address).IsLoopback() {
		local = address
	}
	listener, err := (&net.ListenConfig{}).Listen(ctx, "tcp", net.JoinHostPort(local, "0"))
	if err != nil {
		return "", err
	}

	path, routes := "/"+strings.ToLower(rand.Text()), http.NewServeMux()
	routes.Handle("POST "+path, g)
	server := &http.Server{Handler: routes, TLSConfig: &tls.Config{Certificates: []tls.Certificate{pair}}, ErrorLog: log.New(io.Discard, "", 0)}
	go func() { _ = server.ServeTLS(listener, "", "") }() // If it fails, the API server is found not to call.
	g.close = func() { _ = server.Close() }               // The port is free either way.

	port := strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
	return "https://" + net.JoinHostPort(address, port) + path, nil
}

// configuration has the API server call the gate for the providers' writes in some namespaces, and for the probe.
func (g *gate) configuration(url string, caBundle []byte, namespaces []string) *manifest.Object {
	ref := gateRef()
	conditions := []string{fmt.Sprintf("(has(request.name) && request.name == %q)", ref.Name)}
	for _, user := range slices.Sorted(maps.Keys(g.accounts)) {
		conditions = append(conditions, fmt.Sprintf("request.userInfo.username == %q", user))
	}

	all := []string{"*"}
	return manifest.New(admissionv1.ValidatingWebhookConfiguration{
		TypeMeta:   metav1.TypeMeta{APIVersion: ref.APIVersion, Kind: ref.Kind},
		ObjectMeta: metav1.ObjectMeta{Name: ref.Name},
		Webhooks: []admissionv1.ValidatingWebhook{{
			Name:         "exercise.tilt-prepare.invalid",
			ClientConfig: admissionv1.WebhookClientConfig{URL: &url, CABundle: caBundle},
			Rules: []admissionv1.RuleWithOperations{{
				Operations: []admissionv1.OperationType{admissionv1.Create, admissionv1.Update, admissionv1.Delete},
				Rule:       admissionv1.Rule{APIGroups: all, APIVersions: all, Resources: []string{"*", "*/status"}},
			}},
			NamespaceSelector: &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
				{Key: "kubernetes.io/metadata.name", Operator: metav1.LabelSelectorOpIn, Values: namespaces},
			}},
			MatchConditions:         []admissionv1.MatchCondition{{Name: "providers", Expression: strings.Join(conditions, " || ")}},
			FailurePolicy:           new(admissionv1.Ignore),
			SideEffects:             new(admissionv1.SideEffectClassNone),
			TimeoutSeconds:          new(int32(30)),
			AdmissionReviewVersions: []string{"v1"},
		}},
	})
}

// unregisterGate deletes the configuration of this run's gate, or of an earlier one's.
func unregisterGate(ctx context.Context, client *kube.Client) error {
	live, err := client.Metadata(ctx, gateRef())
	if live != nil {
		_, err = client.Delete(ctx, gateRef(), live.UID)
	}
	// Whoever may not touch webhooks has not registered one.
	if apierrors.IsForbidden(err) {
		return nil
	}
	return err
}
