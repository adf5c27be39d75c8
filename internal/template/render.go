package template

import (
	"cmp"
	"crypto/rand"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/credentials"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest/subst"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/digest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/redact"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
	"github.com/tilt-prepare/tilt-prepare/internal/template/templatevars"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// Rendered is a template with its variables filled in.
type Rendered struct {
	plan.Template
	Objects []*manifest.Object
	// ClusterName is empty for a ClusterClass.
	ClusterName string

	values templatevars.Values
	// digest is that of the template's text, before its variables are filled in.
	digest string
	// appliedClass is the ClusterClass that was applied for it, or nil.
	appliedClass *Rendered
}

// Render substitutes as plain text, as clusterctl does, once every variable has a value. The credentials among its
// inputs are added to secrets.
func Render(t plan.Template, values templatevars.Values, secrets *redact.Secrets) (*Rendered, error) {
	if t.Error != "" {
		return nil, errors.New(t.Error)
	}
	if values.Clusterctl.Err != nil {
		return nil, values.Clusterctl.Err
	}
	data, err := userfile.ReadText(t.File, userfile.MaxTemplate)
	if err != nil {
		return nil, err
	}
	parsed, err := subst.Parse(t.File, string(data))
	if err != nil {
		return nil, err
	}
	rendered := &Rendered{Template: t, values: values, digest: digest.Bytes(data)}
	if !t.ClusterClass {
		rendered.ClusterName = cmp.Or(values.Given[templatevars.ClusterName], FreshName(t.Flavor))
		values.Given[templatevars.ClusterName] = rendered.ClusterName
	}
	if missing := values.Missing(t); len(missing) > 0 {
		return nil, errors.Errorf("%s needs values for %s; nothing was applied. Set them in the button's inputs, "+
			"with --set, or in the settings under templates.%s.variables or kustomize_substitutions",
			cmp.Or(t.Folder, t.File), strings.Join(missing, ", "), t.Name)
	}
	credentials.AddTemplate(secrets, t, values)
	text, err := parsed.Text(values.Lookup)
	if err != nil {
		return nil, errors.Wrap(err, t.File)
	}
	rendered.Objects, err = manifest.Parse(t.File, []byte(text))
	if err != nil {
		// The parser quotes what it stumbles on, which may be part of a secret.
		cause := regexp.MustCompile("'[^' ]{2,}'|`.*`|map\\[.*").ReplaceAllString(err.Error(), redact.Mask)
		return nil, errors.Errorf("%s, with its variables filled in, is not valid:\n%s\nValues go in as plain text, "+
			"so one with YAML's special characters needs quotes around its variable", filepath.Base(t.File), cause)
	}
	return rendered, nil
}

// FreshName returns a new, valid name for a cluster of a flavor. It is short, because providers build the names of
// machines and load balancers from it.
func FreshName(flavor string) string {
	stem := strings.Trim(regexp.MustCompile("[^a-z0-9]+").ReplaceAllString(strings.ToLower(flavor), "-"), "-")
	stem = strings.TrimSuffix(stem[:min(len(stem), 16)], "-")
	return cmp.Or(stem, "cluster") + "-" + strings.ToLower(rand.Text()[:5])
}

// Namespace returns the namespace for those of its objects that name none.
func (r *Rendered) Namespace() string { return r.values.Namespace() }
