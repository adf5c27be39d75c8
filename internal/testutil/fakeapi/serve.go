package fakeapi

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
)

// apiPath matches a path's API version, namespace, resource, name and subresource.
var apiPath = regexp.MustCompile(
	`^/(?:api|apis)/(v1|[^/]+/[^/]+)(?:(?:/namespaces/([^/]+))?/([^/]+)(?:/([^/]+)(?:/(.+))?)?)?$`)

// dryRun is the verb of an apply that is not stored.
const dryRun = "dry-run"

// Refuse answers a request with a Status, as the API server does.
func Refuse(w http.ResponseWriter, code int, reason metav1.StatusReason, message string) {
	code, body := status(code, reason, message)
	answer(w, code, body)
}

func status(code int, reason metav1.StatusReason, message string) (int, any) {
	return code, metav1.Status{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"},
		Status:   metav1.StatusFailure, Code: int32(code), Reason: reason, Message: message,
	}
}

func notFound(what string) (int, any) {
	return status(http.StatusNotFound, metav1.StatusReasonNotFound, what+" not found")
}

func conflict(ref manifest.Ref) (int, any) {
	return status(http.StatusConflict, metav1.StatusReasonConflict, "a precondition on "+ref.String()+" failed")
}

func answer(w http.ResponseWriter, code int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body) // The client may have gone.
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	intercept := s.intercept
	s.mu.Unlock()
	if intercept == nil || !intercept(w, r) {
		s.ServeHTTP(w, r)
	}
}

// ServeHTTP answers a request without intercepting it.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body := &manifest.Object{}
	if data, _ := io.ReadAll(r.Body); len(data) > 0 && utiljson.Unmarshal(data, &body.Object) != nil {
		Refuse(w, http.StatusBadRequest, metav1.StatusReasonBadRequest, "the body is not JSON")
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	code, result := s.route(r, body)
	answer(w, code, result)
}

func (s *Server) route(r *http.Request, body *manifest.Object) (int, any) {
	switch r.URL.Path {
	case "/version":
		return http.StatusOK, struct{}{}
	case "/apis":
		return http.StatusOK, s.groups()
	}

	parts := apiPath.FindStringSubmatch(r.URL.Path)
	if parts == nil {
		return notFound(r.URL.Path)
	}
	apiVersion, namespace, plural, name, subresource := parts[1], parts[2], parts[3], parts[4], parts[5]
	resources := s.kinds()[apiVersion]
	if plural == "" && len(resources) > 0 {
		return http.StatusOK, metav1.APIResourceList{APIResources: resources}
	}
	i := slices.IndexFunc(resources, func(resource metav1.APIResource) bool { return resource.Name == plural })
	if i < 0 {
		return notFound(r.URL.Path)
	}

	ref := manifest.Ref{APIVersion: apiVersion, Kind: resources[i].Kind, Namespace: namespace, Name: name}
	live := s.objects[ref.String()]
	switch {
	case subresource == "token" && (live != nil || name == "default"):
		body.Set("token-of-"+namespace+"/"+name, "status", "token")
		return http.StatusCreated, body.Object
	case subresource != "":
		return notFound(r.URL.Path)
	case r.Method == http.MethodGet && name == "":
		return s.list(ref, r.URL.Query().Get("labelSelector"))
	case r.Method == http.MethodPost && r.URL.Query().Has("dryRun"):
		return http.StatusCreated, body.Object
	case r.Method == http.MethodPost && s.objects[body.Ref().String()] != nil:
		return status(http.StatusConflict, metav1.StatusReasonAlreadyExists, body.Ref().String()+" already exists")
	case r.Method == http.MethodPost:
		return s.write("create", body, nil)
	case r.Header.Get("Content-Type") == string(types.ApplyPatchType):
		// An apply leaves the owners that others have set.
		if live != nil && body.GetOwnerReferences() == nil {
			body.SetOwnerReferences(live.GetOwnerReferences())
		}
		if r.URL.Query().Has("dryRun") {
			return s.write(dryRun, body, live)
		}
		return s.write("apply", body, live)
	case live == nil:
		return notFound(ref.String())
	case r.Method == http.MethodPatch:
		merged := live.Copy()
		merge(merged.Object, body.Object)
		return s.write("merge", merged, live)
	case r.Method == http.MethodPut && r.URL.Query().Has("dryRun"):
		return s.write(dryRun, body, live)
	case r.Method == http.MethodPut:
		return s.write("replace", body, live)
	case r.Method == http.MethodDelete:
		return s.delete(live, body.Text("preconditions", "uid"), body.Text("preconditions", "resourceVersion"))
	}
	return http.StatusOK, live.Object
}

func (s *Server) list(of manifest.Ref, selector string) (int, any) {
	wanted, err := labels.Parse(selector)
	if err != nil {
		return status(http.StatusBadRequest, metav1.StatusReasonBadRequest, err.Error())
	}
	var list struct {
		metav1.TypeMeta
		Items []*manifest.Object `json:"items"`
	}
	list.APIVersion, list.Kind = of.APIVersion, of.Kind+"List"
	for _, name := range slices.Sorted(maps.Keys(s.objects)) {
		o := s.objects[name]
		inNamespace := of.Namespace == "" || of.Namespace == o.GetNamespace()
		if o.Ref().Is(of.Group(), of.Kind) && inNamespace && wanted.Matches(labels.Set(o.GetLabels())) {
			list.Items = append(list.Items, o)
		}
	}
	return http.StatusOK, list
}

// write puts an object in the place of the live one, if that meets its UID and resource version.
func (s *Server) write(verb string, o, live *manifest.Object) (int, any) {
	if namespace := o.GetNamespace(); namespace != "" && s.objects["Namespace "+namespace] == nil {
		return notFound("the namespace " + namespace)
	}
	if uid := o.GetUID(); uid != "" && (live == nil || uid != live.GetUID()) {
		return conflict(o.Ref())
	}
	if version := o.GetResourceVersion(); version != "" && live != nil && version != live.GetResourceVersion() {
		return conflict(o.Ref())
	}
	if dropped := droppedVersion(o, live); dropped != "" {
		return status(http.StatusUnprocessableEntity, metav1.StatusReasonInvalid,
			fmt.Sprintf("status.storedVersions: Invalid value: %q: missing from spec.versions", dropped))
	}

	if s.admit != nil {
		if err := s.admit(o, live, func(name string) *manifest.Object { return s.objects[name] }); err != nil {
			return status(http.StatusForbidden, metav1.StatusReasonForbidden,
				`admission webhook "test.example.com" denied the request: `+err.Error())
		}
	}

	s.writes = append(s.writes, verb+" "+o.Ref().String())
	if verb == dryRun {
		s.complete(o, live)
	} else {
		s.store(o, live)
	}
	if live == nil {
		return http.StatusCreated, o.Object
	}
	return http.StatusOK, o.Object
}

func (s *Server) delete(live *manifest.Object, uid, version string) (int, any) {
	if uid != "" && uid != string(live.GetUID()) {
		return conflict(live.Ref())
	}
	if version != "" && version != live.GetResourceVersion() {
		return conflict(live.Ref())
	}
	s.writes = append(s.writes, "delete "+live.Ref().String())
	deleting := live.Copy()
	deleting.SetDeletionTimestamp(new(metav1.Now()))
	s.store(deleting, live)
	return http.StatusOK, deleting.Object
}

// store keeps an object, unless it is deleted and has no finalizers.
func (s *Server) store(o, live *manifest.Object) {
	s.complete(o, live)
	s.objects[o.Ref().String()] = o
	if o.GetDeletionTimestamp() != nil && len(o.GetFinalizers()) == 0 {
		delete(s.objects, o.Ref().String())
		s.collectGarbage(o.GetUID())
	}
}

// complete fills in what the API server would.
func (s *Server) complete(o, live *manifest.Object) {
	s.version++
	if o.Ref().IsCRD() && o.Object["status"] == nil {
		establish(o, live)
	}

	generation := int64(1)
	if live != nil {
		o.SetUID(live.GetUID())
		o.SetCreationTimestamp(live.GetCreationTimestamp())
		o.SetResourceVersion(live.GetResourceVersion())
		if generation = live.GetGeneration(); !reflect.DeepEqual(o.Object["spec"], live.Object["spec"]) {
			generation++
		}
	}

	if o.GetUID() == "" {
		o.SetUID(types.UID(fmt.Sprint("uid-", s.version)))
	}
	if o.GetCreationTimestamp().Time.IsZero() {
		o.SetCreationTimestamp(metav1.Now())
	}
	if strings.Contains(o.GetAPIVersion(), "/") && o.Object["spec"] != nil {
		o.SetGeneration(generation)
	}
	if live == nil || !reflect.DeepEqual(o.Object, live.Object) {
		o.SetResourceVersion(strconv.Itoa(s.version))
	}
}

// merge applies a JSON merge patch.
func merge(into, patch map[string]any) {
	for key, value := range patch {
		from, isMap := value.(map[string]any)
		to, wasMap := into[key].(map[string]any)
		switch {
		case value == nil:
			delete(into, key)
		case isMap && wasMap:
			merge(to, from)
		default:
			into[key] = value
		}
	}
}
