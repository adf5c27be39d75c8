package check

import (
	"strings"

	"github.com/tilt-prepare/tilt-prepare/provider"
)

// The contracts whose rules are known, the newest first.
const (
	v1beta2 = "v1beta2"
	v1beta1 = "v1beta1"
)

// role is a part that a kind can play for the core, with what the book's page on it makes mandatory.
type role struct {
	// name is the book's, and page is the name of its page there.
	name, page string
	// suffix ends the names of such kinds, in providers of these types.
	suffix string
	types  []provider.Type
	// needsTemplate is set if Machines cannot be made without a template kind.
	needsTemplate bool
	fields        []field
}

// field is one that the core reads.
type field struct {
	path, schemaType string
	// contract is the only one that has the field, or "" for both.
	contract string
	// condition is a field that makes this one mandatory, or "".
	condition string
}

var provisioned = []field{
	{path: "status.initialization.provisioned", schemaType: "boolean", contract: v1beta2},
	{path: "status.ready", schemaType: "boolean", contract: v1beta1},
}

var infrastructure = []provider.Type{provider.Infrastructure}

var roles = []role{
	{name: "InfraCluster", page: "infra-cluster", suffix: "Cluster", types: infrastructure, fields: provisioned},
	{
		name: "InfraMachine", page: "infra-machine", suffix: "Machine", types: infrastructure, needsTemplate: true,
		fields: append([]field{{path: "spec.providerID", schemaType: "string"}}, provisioned...),
	},
	{
		name: "InfraMachinePool", page: "infra-machinepool", suffix: "MachinePool", types: infrastructure,
		fields: append([]field{{path: "spec.providerIDList", schemaType: "array"}, {path: "status.replicas", schemaType: "integer"}}, provisioned...),
	},
	{
		name: "BootstrapConfig", page: "bootstrap-config", suffix: "Config", types: []provider.Type{provider.Bootstrap}, needsTemplate: true,
		fields: []field{
			{path: "status.dataSecretName", schemaType: "string"},
			{path: "status.initialization.dataSecretCreated", schemaType: "boolean", contract: v1beta2},
			{path: "status.ready", schemaType: "boolean", contract: v1beta1},
		},
	},
	{
		name: "ControlPlane", page: "control-plane", suffix: "ControlPlane", types: []provider.Type{provider.ControlPlane, provider.Infrastructure},
		fields: []field{
			{path: "status.initialization.controlPlaneInitialized", schemaType: "boolean", contract: v1beta2},
			{path: "status.initialized", schemaType: "boolean", contract: v1beta1},
			{path: "status.ready", schemaType: "boolean", contract: v1beta1},
			{path: "status.version", schemaType: "string", condition: "spec.version"},
			{path: "status.selector", schemaType: "string", condition: replicas},
			{path: "status.replicas", schemaType: "integer", condition: replicas},
			{path: "status.readyReplicas", schemaType: "integer", condition: replicas},
			{path: "status.availableReplicas", schemaType: "integer", condition: replicas, contract: v1beta2},
			{path: "status.upToDateReplicas", schemaType: "integer", condition: replicas, contract: v1beta2},
			{path: "status.updatedReplicas", schemaType: "integer", condition: replicas, contract: v1beta1},
			{path: "status.unavailableReplicas", schemaType: "integer", condition: replicas, contract: v1beta1},
		},
	},
}

// replicas is the field with which a control plane says that it can be scaled.
const replicas = "spec.replicas"

// groupTypes maps the first word of an API group to the type of provider that the convention gives it to.
var groupTypes = map[string]provider.Type{
	"infrastructure": provider.Infrastructure, "bootstrap": provider.Bootstrap, "controlplane": provider.ControlPlane,
}

// roleOf returns the role of a kind or of its template, or nil. No CRD says which it plays, so this goes by the names
// of the kind and of its group. The provider's own type stands in for a group that has a name of its own.
func roleOf(c *crd, providerType provider.Type) *role {
	first, _, _ := strings.Cut(c.Spec.Group, ".")
	kindType, isByConvention := groupTypes[first]
	if !isByConvention && c.claim() != "" {
		kindType = providerType
	}

	// The machines of a pool have a smaller contract of their own.
	kind := strings.TrimSuffix(c.Spec.Names.Kind, "Template")
	if strings.HasSuffix(kind, "MachinePoolMachine") {
		return nil
	}
	for i, each := range roles {
		for _, roleType := range each.types {
			if roleType == kindType && strings.HasSuffix(kind, each.suffix) {
				return &roles[i]
			}
		}
	}
	return nil
}
