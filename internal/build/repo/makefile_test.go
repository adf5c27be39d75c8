package repo

import "testing"

func TestWriter(t *testing.T) {
	const file = "deploy/base/tag.yaml"
	for text, want := range map[string]string{
		"OUT := deploy/base\n$(OUT)/tag.yaml: x\n\techo >$@\n":                                    file,
		"deploy/%/tag.yaml:\n\ttouch $@\n":                                                        file,
		"clean:\n\trm deploy/base/tag.yaml\ntag: ## Set it\n\tcp -f a ./deploy/base/tag.yaml\n":   "tag",
		"all: out/.stamp\nout/.stamp:\n\tsed s/a/b/ in \\\n\t> $(shell pwd)/deploy/base/tag.yaml": "all",
		"manifests:\n\t\"$(GEN)\" crd output:crd:artifacts:config=deploy/base\n":                  "manifests",
		"elsewhere:\n\tgen output:rbac:dir=deploy output:crd:dir=$(ANY)\n":                        "",
		"other:\n\techo > other/tag.yaml\nany:\n\techo > $(DIR)/$(NAME).yaml\n%:\n\ttrue\n":       "",
		"reads:\n\tcp deploy/base/tag.yaml out\n# gone:\n#\techo > deploy/base/tag.yaml\n":        "",
	} {
		if got := MakeTargetFor([]byte(text), file); got != want {
			t.Errorf("got %q, want %q, from:\n%s", got, want, text)
		}
	}
}
