package why

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
)

// addHeld adds an object that is being deleted, and waits for no other to go.
func (c *causes) addHeld(o *Object) {
	if o.State != Deleting || o.hasBelow(Deleting) {
		return
	}

	if hooks := o.deletionHooks(); len(hooks) > 0 {
		message := fmt.Sprintf("%s was deleted %s ago, and waits for the hook %s", o, age(o.Deleted), strings.Join(hooks, " and "))
		fix := fmt.Sprintf("whoever set that annotation should remove it; if nobody will, `kubectl annotate %s %s-` goes on without the hook's work",
			o.kubectlName(), hooks[0])
		c.add("hook", fmt.Sprint(hooks), o, message, fix)
		return
	}

	var finalizers []string
	for _, name := range o.Finalizers {
		if i := slices.IndexFunc(o.Writers, func(w Writer) bool { return slices.Contains(w.finalizers, name) }); i >= 0 {
			name += " (set by " + o.Writers[i].Name() + ")"
		}
		finalizers = append(finalizers, name)
	}
	message := fmt.Sprintf("%s was deleted %s ago, and is held by the finalizer %s", o, age(o.Deleted), strings.Join(finalizers, " and "))
	fix := fmt.Sprintf("its controller should remove it; if none will, `kubectl edit %s` does, and leaves behind what it guards", o.kubectlName())
	if isCoresOwn := len(o.Finalizers) == 1 && o.Finalizers[0] == strings.ToLower(o.Kind)+"."+manifest.ClusterGroup; isCoresOwn {
		fix = "the core removes it once its own steps are done; removing it by hand would leave the infrastructure behind"
	}
	c.add("finalizer", o.Kind+fmt.Sprint(o.Finalizers), o, strings.TrimSuffix(message+": "+o.Reason, ": "), fix)
}

// deletionHooks returns the annotations that hold up a Machine's deletion. The core waits for the one kind before it
// drains the node, and for the other before it deletes the infrastructure.
func (o *Object) deletionHooks() (hooks []string) {
	// A core that tells of another step, such as the drain, has not come to the hook yet.
	if !o.isCore() || (o.Reason != "" && !strings.Contains(strings.ToLower(o.Reason), "hook")) {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(o.meta.Annotations)) {
		if strings.Contains(name, ".delete.hook.machine."+manifest.ClusterGroup) {
			hooks = append(hooks, name)
		}
	}

	// A control plane's own hook goes last, once all others have gone.
	isLast := func(name string) bool { return strings.HasSuffix(name, "-cleanup") && o.meta.Annotations[name] == "" }
	slices.SortStableFunc(hooks, func(a, b string) int { return count(isLast(a)) - count(isLast(b)) })
	return hooks
}
