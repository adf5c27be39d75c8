package subst

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/drone/envsubst/v2"
	"sigs.k8s.io/yaml"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

func lookupIn(values map[string]string) Lookup {
	return func(name string) (string, bool) {
		value, found := values[name]
		return value, found
	}
}

func mustParse(t *testing.T, text string) *Template {
	t.Helper()
	template, err := Parse("", text)
	fixture.Check(t, err)
	return template
}

var dialect = map[string]string{
	"${V} ${ V }":                   "arn:a arn:a",
	"${U:=d} ${U=d} ${U:-d} ${U}.":  "d d d .",
	"${V:=d} ${E:=d} ${U:=${V}}":    "arn:a d arn:a",
	"${V/#arn/x} ${V//a/}":          "x:a rn:",
	"${V^^} ${#V} ${V:1:2} ${V%:*}": "ARN:A 5 rn arn",
	"$$ $${V} $(V) $V \\\\ \\/":     "$ ${V} $(V) $V \\\\ \\/",
}

func TestDialect(t *testing.T) {
	for text, want := range dialect {
		got, err := mustParse(t, text).Text(lookupIn(map[string]string{"V": "arn:a", "E": ""}))
		fixture.Check(t, err)
		fixture.Equal(t, got, want)
	}
}

func TestMissing(t *testing.T) {
	template := mustParse(t, `${B} ${A} ${SET} ${D:=d} ${D} ${R/#a/b} ${Q:=""}`)
	fixture.Equal(t, template.Missing(lookupIn(map[string]string{"SET": ""})), []string{"A", "B"})
}

func TestMalformedExpressions(t *testing.T) {
	_, err := Parse("", "a\nb ${not closed\n")
	fixture.Fails(t, err, "line 2", "$${")
	_, err = mustParse(t, "${V:1:-9}").Text(lookupIn(map[string]string{"V": "abc"}))
	fixture.Fails(t, err, "${V}", "out of range")
}

func TestYAML(t *testing.T) {
	values := lookupIn(map[string]string{"N": "3", "OCTAL": "0123", "ON": "on", "TRUE": "true", "ROLE": "arn:a # b", "EVIL": "a\"\nb: [c'"})
	for text, want := range map[string]string{
		"replicas: ${N}\nother: ${U:=2}\npaused: ${TRUE}":            `{"other":2,"paused":true,"replicas":3}`,
		"a: ${OCTAL}\nb: ${ON}\nc: '${N}'":                           `{"a":"0123","b":"on","c":"3"}`,
		"kind: Secret\ndata:\n  a: ${N}\n  b: ${U}\n  c: ${U:=\"\"}": `{"data":{"a":"3","b":"","c":""},"kind":"Secret"}`,
		"a: ${N}\ndata:\n  maxItems: 10\n  most: ${N}":               `{"a":3,"data":{"maxItems":10,"most":3}}`,
		"a: ${N}\nname: 10\nargs:\n- 1\n- yes\nlabels:\n  b:":        `{"a":3,"args":[1,true],"labels":{"b":null},"name":10}`,
		"properties:\n  labels:\n    maxProperties: ${N}":            `{"properties":{"labels":{"maxProperties":3}}}`,
		"a: &x ${N}\nb: *x\nc: >\n  one\n    two\n  ${ON}":           `{"a":3,"b":3,"c":"one\n  two\non"}`,
		"env:\n- name: A\n  value: ${U:=true}\nargs:\n- ${N}":        `{"args":["3"],"env":[{"name":"A","value":"true"}]}`,
		"a: ${EVIL}\nb: \"<${EVIL}>\"":                               `{"a":"a\"\nb: [c'","b":"\u003ca\"\nb: [c'\u003e"}`,
		"annotations:\n  ${ROLE/#arn/example.com/role: arn}":         `{"annotations":{"example.com/role":"arn:a # b"}}`,
		"annotations:\n  ${U/#arn/example.com/role: arn}\nb: 1":      `{"annotations":null,"b":1}`,
		"list: ${U:=[a, b]}\nword: tiltvalue0z ${N}":                 `{"list":["a","b"],"word":"tiltvalue0z 3"}`,
	} {
		fixture.Equal(t, string(asJSON(t, mustParse(t, text), values)), want)
	}
}

// asJSON substitutes in one document.
func asJSON(t *testing.T, template *Template, lookup Lookup) []byte {
	t.Helper()
	documents, err := template.YAML(lookup)
	fixture.Check(t, err)
	data, err := yaml.YAMLToJSON(documents[0].YAML)
	fixture.Check(t, err)
	return data
}

func TestSecretVariables(t *testing.T) {
	for text, want := range map[string][]string{
		"kind: Secret\nmetadata: {name: '${NAME}'}\ndata:\n  a: ${A:=${B}}\nstringData: {b: 'x ${C^^} y'}": {"A", "B", "C"},
		"{kind: List, items: [{kind: Secret, data: {a: '${A}'}}, {kind: ConfigMap, data: {b: '${B}'}}]}":   {"A"},
		"kind: Identity\ndata: {a: '${A}'}\nspec: {ref: {kind: Secret, name: '${B}'}}":                     nil,
		"kind: Secret\n${WHOLE_LINES}\ndata: {a: '${A}'}":                                                  {"A", "WHOLE_LINES"},
	} {
		fixture.Equal(t, mustParse(t, text).SecretVariables(), want)
	}
}

// libraryText is the library's own evaluation, which is what clusterctl runs.
func libraryText(text string, values map[string]string) (_ string, err error) {
	defer recoverAsError(&err)
	return envsubst.Eval(spacedVariable().ReplaceAllString(text, "$${$1}"), func(name string) string { return values[name] })
}

// FuzzText checks that a text is refused if and only if the library refuses it, and otherwise gives the same.
func FuzzText(f *testing.F) {
	for text := range dialect {
		f.Add(text, "arn:a")
	}
	for _, text := range []string{"${not closed", "${V:1:-9}", "${}", "$$ and $$$, with no variable"} {
		f.Add(text, "abc")
	}
	f.Fuzz(func(t *testing.T, text, value string) {
		values := map[string]string{"V": value, "E": ""}
		var got string
		template, err := Parse("", text)
		if err == nil {
			_, _ = template.YAML(lookupIn(values)) // It may fail, but not panic.
			_ = template.SecretVariables()
			got, err = template.Text(lookupIn(values))
		}
		// The library would drop all that follows a zero byte.
		if strings.ContainsRune(text, 0) {
			fixture.Fails(t, err)
			return
		}
		want, wantErr := libraryText(text, values)
		if (err != nil) != (wantErr != nil) {
			t.Fatalf("here: %v\nin the library: %v", err, wantErr)
		}
		if err != nil {
			return
		}
		fixture.Equal(t, got, want)
		if !MayHaveVariables([]byte(text)) {
			fixture.Equal(t, string(Unescape([]byte(text))), want)
		}
	})
}

// FuzzValuesStayText puts any value into each style of scalar.
func FuzzValuesStayText(f *testing.F) {
	for _, value := range []string{"", "1", "null", "a\nb: c", `"'\`, "${V}", "tiltvalue0z", "- a", "*a", " # a"} {
		f.Add(value)
	}
	template, err := Parse("", "labels:\n  plain: ${V}\n  single: '${V}'\n  double: \"${V:=}\"\n  block: |-\n    ${V}\n")
	fixture.Check(f, err)
	f.Fuzz(func(t *testing.T, value string) {
		if !utf8.ValidString(value) || strings.ContainsRune(value, 0) {
			return
		}
		data := asJSON(t, template, lookupIn(map[string]string{"V": value}))
		var got map[string]map[string]string
		fixture.Check(t, json.Unmarshal(data, &got))
		fixture.Equal(t, got, map[string]map[string]string{"labels": {"plain": value, "single": value, "double": value, "block": value}})
	})
}
