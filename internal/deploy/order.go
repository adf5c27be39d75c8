package deploy

import (
	"slices"

	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
)

// stage says when an object is applied. Webhook configurations follow all that they could block.
type stage int

const (
	namespaces stage = iota
	crds
	settings
	custom
	workloads
	webhooks
	stages
)

func stageOf(ref manifest.Ref) stage {
	switch {
	case ref.IsNamespace():
		return namespaces
	case ref.IsCRD():
		return crds
	case ref.IsCustom():
		return custom
	case ref.IsWorkload(), ref.Is("batch", "Job", "CronJob"), ref.Is("", "Pod"):
		return workloads
	case ref.IsAdmissionWebhook():
		return webhooks
	}
	return settings
}

// inStage returns those of some objects that are applied in one stage.
func inStage(objects []*manifest.Object, wanted stage) []*manifest.Object {
	return slices.DeleteFunc(slices.Clone(objects), func(o *manifest.Object) bool { return stageOf(o.Ref()) != wanted })
}

// splitLate separates the objects that must wait for the controller, because its webhooks may check them or, for an
// ExtensionConfig, because the core calls it at once.
func splitLate(objects []*manifest.Object) (early, late []*manifest.Object) {
	hasWebhooks := manifest.Any(objects, manifest.Ref.IsAdmissionWebhook)
	for _, o := range objects {
		neededToStart := o.Group() == manifest.CertManagerGroup || o.Group() == manifest.InventoryGroup
		mayMeetWebhook := hasWebhooks && o.Ref().IsCustom() && !neededToStart
		if o.Ref().IsExtensionConfig() || mayMeetWebhook {
			late = append(late, o)
		} else {
			early = append(early, o)
		}
	}
	return early, late
}
