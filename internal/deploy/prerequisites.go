package deploy

import (
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
)

var (
	// saysAbsent matches the usual words in which a webhook or a policy says that an object is missing.
	saysAbsent = regexp.MustCompile(`(?i)not ?found|(not|n't) (exist|find)|(unable|failed) to (find|get)|no \S+ found|missing`)
	// objectName matches what could be the name of an object in a message.
	objectName = regexp.MustCompile(`[a-z0-9]([-.:a-z0-9]*[a-z0-9])?`)
)

// changedCRDOf returns the CRD of an item's kind, if that is among some items and will be sent.
func changedCRDOf(i *item, items []*item) []*item {
	ref := i.Ref()
	if !ref.IsCustom() {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(items), func(crd *item) bool {
		isOfKind := crd.Ref().IsCRD() && ref.Is(crd.Text("spec", "group"), crd.Text("spec", "names", "kind"))
		return !isOfKind || crd.isUnchanged
	})
}

// prerequisitesOf returns those of the earlier items that may fix the refusal of an item's dry run. The API server has
// no dry run of several objects together, and admission may look at any object, so this goes by the refusal's words.
func prerequisitesOf(refused *item, refusal error, earlier []*item) []*item {
	message := kube.ServerMessage(refusal)
	// The API server's own validation looks at nothing but the object.
	if apierrors.IsInvalid(refusal) && !strings.Contains(message, " denied ") {
		return nil
	}

	names := objectName.FindAllString(message, -1)
	var needed, created []*item
	for _, i := range earlier {
		isNew := i.isRead && i.live == nil
		isNamed := i.GetName() != refused.GetName() && slices.Contains(names, i.GetName())
		switch {
		case decidesAdmission(i.Ref(), refused.Ref(), message), isNew && isNamed:
			needed = append(needed, i)
		case isNew, !i.isRead:
			created = append(created, i)
		}
	}

	if len(needed) == 0 && saysAbsent.MatchString(message) {
		return created
	}
	return needed
}

// decidesAdmission reports whether a refusal comes from the content of another object, whether new or changed.
func decidesAdmission(other, refused manifest.Ref, message string) bool {
	switch {
	case other.Is(manifest.ClusterGroup, "ClusterClass"):
		return refused.IsCluster() && strings.Contains(message, "spec.topology")
	case other.Is("", "Service"):
		// The webhook behind it could not be called.
		return strings.Contains(message, "//"+other.Name+"."+other.Namespace+".svc")
	case other.IsNamespace():
		return other.Name == refused.Namespace && strings.Contains(message, "PodSecurity")
	}
	return false
}

// nextPrerequisites returns what to apply so that more dry runs can be made. Missing namespaces come alone, since they
// change least. Some manifests leave theirs to the installer, and those are returned by name.
func nextPrerequisites(items []*item) (prerequisites []*item, undeclared []string) {
	for _, i := range items {
		if name := i.GetNamespace(); i.lacksNamespace && !slices.Contains(undeclared, name) {
			undeclared = append(undeclared, name)
		}
	}
	if len(undeclared) > 0 {
		for _, i := range items {
			if n := slices.Index(undeclared, i.GetName()); n >= 0 && i.Ref().IsNamespace() {
				prerequisites, undeclared = append(prerequisites, i), slices.Delete(undeclared, n, n+1)
			}
		}
		return prerequisites, undeclared
	}

	for _, candidate := range items {
		isNeeded := slices.ContainsFunc(items, func(i *item) bool { return slices.Contains(i.needs, candidate) })
		if isNeeded && candidate.passed {
			prerequisites = append(prerequisites, candidate)
		}
	}
	return prerequisites, nil
}
