package contract

import (
	"slices"
	"strings"

	"github.com/tilt-prepare/tilt-prepare/provider"
)

// The contracts whose rules are known.
const (
	v1beta2 = "v1beta2"
	v1beta1 = "v1beta1"
)

// role is a part that a kind can play for the core.
type role struct {
	// name is the book's, and page is the name of its page there.
	name, page string
	// suffix ends the names of such kinds, in providers of these types.
	suffix string
	types  []provider.Type
	// needsTemplate is set if Machines cannot be made without a template kind.
	needsTemplate bool
	// source is the file and the function of the core that read the fields. The files are in core/reconcilers of v1.14.2,
	// and in internal/controllers of v1.13.4. Where the book differs, they decide.
	source string
	fields []field
}

// need says what the core asks of a field.
type need int

const (
	// optional is a field that need not be there. One of another type fails the core's reconcile.
	optional need = iota
	// declared is a field that the CRD must have.
	declared
	// awaited is a field that the CRD must have, and without whose value the core does not go on.
	awaited
)

// field is one that the core reads.
type field struct {
	path, schemaType string
	need             need
	// contract is the only one that has the field, or "" for both.
	contract string
	// condition is a field without which this one is not needed, and alternative is one that may stand in for it.
	condition, alternative string
	// source is set if the field is read elsewhere than the role's others.
	source string
}

const (
	readyPath    = "status.ready"
	replicasPath = "spec.replicas"
	endpointPath = "spec.controlPlaneEndpoint"

	replicasSource = "cluster/cluster_controller_status.go: setControlPlaneReplicas"
	versionSource  = "internal/contract/controlplane.go: CurrentStatusVersion"
)

var (
	infraCluster = &role{
		name: "InfraCluster", page: "infra-cluster", suffix: "Cluster", types: []provider.Type{provider.Infrastructure},
		source: "cluster/cluster_controller_phases.go: reconcileInfrastructure",
		fields: []field{
			{path: "status.initialization.provisioned", schemaType: "boolean", need: awaited, contract: v1beta2},
			{path: readyPath, schemaType: "boolean", need: awaited, contract: v1beta1},
			{path: endpointPath, schemaType: "object"},
			{path: "status.failureDomains", schemaType: "array", contract: v1beta2},
			{path: "status.failureDomains", schemaType: "object", contract: v1beta1},
		},
	}
	infraMachine = &role{
		name: "InfraMachine", page: "infra-machine", suffix: "Machine", types: []provider.Type{provider.Infrastructure}, needsTemplate: true,
		source: "machine/machine_controller_phases.go: reconcileInfrastructure",
		fields: []field{
			{path: "status.initialization.provisioned", schemaType: "boolean", need: awaited, contract: v1beta2},
			{path: readyPath, schemaType: "boolean", need: awaited, contract: v1beta1},
			{path: "spec.providerID", schemaType: "string", need: awaited},
			{path: "status.addresses", schemaType: "array"},
			{path: "spec.failureDomain", schemaType: "string"},
			{path: "status.failureDomain", schemaType: "string"},
		},
	}
	infraMachinePool = &role{
		name: "InfraMachinePool", page: "infra-machinepool", suffix: "MachinePool", types: []provider.Type{provider.Infrastructure},
		source: "machinepool/machinepool_controller_phases.go: reconcileInfrastructure",
		fields: []field{
			{path: readyPath, schemaType: "boolean", need: awaited},
			{path: "spec.providerIDList", schemaType: "array", need: declared},
			{path: "status.replicas", schemaType: "integer", need: declared},
		},
	}
	bootstrapConfig = &role{
		name: "BootstrapConfig", page: "bootstrap-config", suffix: "Config", types: []provider.Type{provider.Bootstrap}, needsTemplate: true,
		source: "machine/machine_controller_phases.go: reconcileBootstrap",
		fields: []field{
			{path: "status.initialization.dataSecretCreated", schemaType: "boolean", need: awaited, contract: v1beta2},
			{path: readyPath, schemaType: "boolean", need: awaited, contract: v1beta1},
			{path: "status.dataSecretName", schemaType: "string", need: awaited},
		},
	}
	controlPlane = &role{
		name: "ControlPlane", page: "control-plane", suffix: "ControlPlane", types: []provider.Type{provider.ControlPlane, provider.Infrastructure},
		source: "cluster/cluster_controller_phases.go: reconcileControlPlane",
		fields: []field{
			{path: "status.initialization.controlPlaneInitialized", schemaType: "boolean", need: awaited, contract: v1beta2},
			{path: "status.initialized", schemaType: "boolean", need: awaited, contract: v1beta1},
			{path: endpointPath, schemaType: "object"},
			{path: "status.version", schemaType: "string", need: declared, condition: "spec.version", alternative: "status.versions", source: versionSource},
			{path: "status.replicas", schemaType: "integer", need: declared, condition: replicasPath, source: replicasSource},
			{path: "status.readyReplicas", schemaType: "integer", need: declared, condition: replicasPath, source: replicasSource},
			{path: "status.availableReplicas", schemaType: "integer", need: declared, condition: replicasPath, contract: v1beta2, source: replicasSource},
			{path: "status.upToDateReplicas", schemaType: "integer", need: declared, condition: replicasPath, contract: v1beta2, source: replicasSource},
			{path: "status.updatedReplicas", schemaType: "integer", need: declared, condition: replicasPath, contract: v1beta1, source: replicasSource},
		},
	}

	roles = []*role{infraCluster, infraMachine, infraMachinePool, bootstrapConfig, controlPlane}
)

// fieldsUnder returns those of some fields that a contract has.
func fieldsUnder(contract string, fields []field) []field {
	return slices.DeleteFunc(slices.Clone(fields), func(f field) bool { return f.contract != "" && f.contract != contract })
}

// groupTypes maps the first word of an API group to the type of provider that the convention gives it to.
var groupTypes = map[string]provider.Type{
	"infrastructure": provider.Infrastructure, "bootstrap": provider.Bootstrap, "controlplane": provider.ControlPlane,
}

// roleOf returns the role that the name of a kind or of its template suggests in a type of provider, or nil. stem is
// the rest of the name, such as AWS.
func roleOf(kind string, providerType provider.Type) (found *role, stem string) {
	// The machines of a pool have a smaller contract of their own.
	kind = strings.TrimSuffix(kind, "Template")
	if strings.HasSuffix(kind, "MachinePoolMachine") {
		return nil, ""
	}
	for _, each := range roles {
		if stem, hasSuffix := strings.CutSuffix(kind, each.suffix); hasSuffix && slices.Contains(each.types, providerType) {
			return each, stem
		}
	}
	return nil, ""
}
