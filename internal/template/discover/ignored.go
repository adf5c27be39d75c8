package discover

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
	"github.com/tilt-prepare/tilt-prepare/internal/template/templatevars"
	"github.com/tilt-prepare/tilt-prepare/plan"
	"github.com/tilt-prepare/tilt-prepare/settings"
)

// IgnoredSettings warns of the settings that are meant for templates and reach none of those found. othersMayExist is set
// if some provider's templates are not among them, as when it is not enabled.
func IgnoredSettings(s *settings.Settings, found []plan.Template, othersMayExist bool) []*finding.Finding {
	return append(unknownNames(s, found, othersMayExist), ignoredOldKeys(s, found)...)
}

// oldTemplateKeys are the ignored settings keys that providers' Tiltfiles put into templates, with their variables.
var oldTemplateKeys = map[string]string{
	"aks_kubernetes_version": "AKS_KUBERNETES_VERSION", "azure_location": "AZURE_LOCATION",
	"az_control_plane_machine_type": "AZURE_CONTROL_PLANE_MACHINE_TYPE", "az_node_machine_type": "AZURE_NODE_MACHINE_TYPE",
	"cluster_class_name": "CLUSTER_CLASS_NAME", "flatcar_version": "FLATCAR_VERSION",
}

// ignoredOldKeys warns of each of those keys that is set while a template lacks its value.
func ignoredOldKeys(s *settings.Settings, found []plan.Template) (warnings []*finding.Finding) {
	for _, key := range slices.Sorted(maps.Keys(oldTemplateKeys)) {
		at := s.Position(key)
		if at.Line == 0 {
			continue
		}
		for _, template := range found {
			name, place := oldTemplateKeys[key], "kustomize_substitutions"
			// A key that starts with a part of a flavor's name gave that flavor alone its Kubernetes version.
			if part, isVersion := strings.CutSuffix(key, "_kubernetes_version"); isVersion && strings.Contains(template.Flavor, part) {
				name, place = "KUBERNETES_VERSION", "templates."+template.Name+".variables"
			}

			values := templatevars.New(template, s, nil)
			_, isGiven := values.Given[name]
			_, fromUser := values.FromUser(name)
			isUnderOldKey := fromUser && name == oldTemplateKeys[key]
			if isGiven || isUnderOldKey {
				continue
			}
			if slices.ContainsFunc(template.Variables, func(v plan.Variable) bool { return v.Name == name }) {
				warnings = append(warnings, finding.New(at, key+" is ignored", fmt.Sprintf("set %s under %s", name, place)))
				break
			}
		}
	}
	return warnings
}

// unknownNames warns of the keys under `templates` that name no template. If other templates may exist, a key may be
// for one of those, so only a likely typo draws a warning.
func unknownNames(s *settings.Settings, found []plan.Template, othersMayExist bool) (warnings []*finding.Finding) {
	var known []string
	for _, template := range found {
		known = append(known, template.SettingsKeys()...)
	}
	slices.Sort(known)
	known = slices.Compact(known)

	for _, key := range slices.Sorted(maps.Keys(s.Templates)) {
		isUnknown := key != templatevars.AllTemplates && !slices.Contains(known, key)
		isMistake := !othersMayExist || userfile.Nearest(key, known) != ""
		if isUnknown && isMistake {
			at := s.Position("templates", key)
			message := fmt.Sprintf("templates.%s is ignored, since no template has that name", key)
			warnings = append(warnings, finding.New(at, message, userfile.Suggest(key, known)))
		}
	}
	return warnings
}
