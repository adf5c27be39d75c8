package loop

import (
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
)

// objectsFile is apart from the step, which is read far more often.
func (l Loop) objectsFile(resource string) string { return l.stepFile(resource, ".objects") }

// Objects returns the objects in the cluster that a resource's command has last applied, or has started a controller with.
func (l Loop) Objects(resource string) (objects []manifest.Instance) {
	files.ReadJSON(l.objectsFile(resource), &objects)
	return objects
}

// ProviderObjects returns the Objects of all of a provider's resources.
func (l Loop) ProviderObjects(provider string) (objects []manifest.Instance) {
	for _, part := range PartsOf(l.Load().Resources, provider).All() {
		objects = append(objects, l.Objects(part.Name)...)
	}
	return objects
}

// SetObjects stores the command's Objects.
func (r *Reporter) SetObjects(objects []manifest.Instance) error {
	if r == nil {
		return nil
	}
	return files.WriteJSON(r.loop.objectsFile(r.resource), objects, files.Private)
}
