package deploy

import (
	"net/http"
	"strings"
	"testing"

	"github.com/pkg/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fakeapi"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

// refuse has a webhook deny the object of one name, unless another object exists.
func (c testCluster) refuse(name, message, unless string) {
	c.Admit(func(o, _ *manifest.Object, get func(string) *manifest.Object) error {
		if o.GetName() == name && get(unless) == nil {
			return errors.New(message)
		}
		return nil
	})
}

func TestARefusedApplyChangesNothingButWhatItsDryRunNeeds(t *testing.T) {
	for name, test := range map[string]struct {
		documents string
		applied   []string
	}{
		"the last object":                   {documents: poolCRD + object("Pool p") + object("Deployment bad")},
		"one beside a namespace's objects":  {documents: object("Secret new/s") + object("Deployment bad")},
		"one in a new namespace":            {poolCRD + object("Pool p") + object("Secret new/bad"), []string{"Namespace new"}},
		"one in a namespace that it brings": {object("Namespace new") + object("Secret new/bad"), []string{"Namespace new"}},
		"one of a new kind":                 {poolCRD + object("Pool bad"), []string{poolCRDName}},
	} {
		t.Run(name, func(t *testing.T) {
			c := start(t)
			c.apply("a", object(configMap, "data: {a: old}"), object("Service dropped"))
			c.Writes("apply")
			c.refuse("bad", "c is too large", "")

			err := c.try(c.set("a", object(configMap, "data: {a: new}"), test.documents))
			fixture.Fails(t, err, append(test.applied, "dry run", "c is too large")...)
			fixture.Equal(t, strings.Contains(err.Error(), "nothing was applied"), test.applied == nil)
			fixture.Equal(t, c.Writes("apply"), test.applied)
			c.deleted()
		})
	}
}

func TestAnObjectMayNeedAnEarlierOneToBeAdmitted(t *testing.T) {
	for _, message := range []string{`it needs the Secret "login"`, "its identity does not exist"} {
		c := start(t)
		c.refuse("d", message, "Secret default/login")
		c.apply("a", object("Deployment d"), object("Service other"), object("Secret login"))
		fixture.Equal(t, c.Has("Deployment default/d"), true)
	}
}

func TestAServersOwnRefusalNeedsNoEarlierObject(t *testing.T) {
	c := start(t)
	c.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		refused := r.Method == http.MethodPatch && strings.HasSuffix(r.URL.Path, "/deployments/d")
		if refused {
			fakeapi.Refuse(w, http.StatusUnprocessableEntity, metav1.StatusReasonInvalid, `volumeMounts[0].name: Not found: "login"`)
		}
		return refused
	})
	fixture.Fails(t, c.try(c.set("a", object("Secret login"), object("Deployment d"))), "nothing was applied")
	fixture.Equal(t, c.Writes("apply"), nil)
}

func TestOnlyChangesGetADryRunAndOneAloneGetsNone(t *testing.T) {
	c := start(t)
	apply := func(first, second string) int {
		c.apply("a", poolCRD, object("Pool p"), object("Secret s", "type: "+first), object("Deployment d", "spec: {a: "+second+"}"))
		return len(c.Writes("dry-run"))
	}
	fixture.Equal(t, []int{apply("a", "a"), apply("a", "a"), apply("b", "a"), apply("c", "c")}, []int{4, 0, 0, 2})
}

func TestADryRunKeepsTheValuesThatTheApplyKeeps(t *testing.T) {
	c := start(t)
	c.Create(object(configMap, "data: {a: mine}"))
	c.Admit(func(o, live *manifest.Object, _ func(string) *manifest.Object) error {
		if live != nil && o.Text("data", "a") != live.Text("data", "a") {
			return errors.New("it is immutable")
		}
		return nil
	})
	c.apply("a", object(configMap, `data: {a: ""}`), object("Secret s"))
	fixture.Equal(t, strings.Count(c.Log.String(), "Kept the cluster's data.a"), 1)
}

func TestAValueThatIsNotBase64IsRefusedWithItsKey(t *testing.T) {
	for field, document := range map[string]string{
		"data.login of Secret":          object("Secret s", "data: {token: b2s=, login: 'made up!'}"),
		"binaryData.login of ConfigMap": object(configMap, "binaryData: {login: 'made up!'}"),
	} {
		c := start(t)
		err := c.try(c.set("a", document))
		fixture.Fails(t, err, field, "must be base64")
		fixture.Lacks(t, err.Error(), "made up")
		fixture.Equal(t, c.Writes("apply"), nil)
	}
}
