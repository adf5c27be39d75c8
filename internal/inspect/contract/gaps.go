package contract

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
)

// Gap is something that the core waits for, though the provider's object says that it is ready.
type Gap struct {
	Object manifest.Ref
	// Rule is awaited or kubeconfig.
	Rule string
	// Lack goes on from the object's name.
	Lack, Fix string
}

// reference is how either contract names a provider's object: v1beta1 with an API version, and v1beta2 with a group.
type reference struct{ APIVersion, APIGroup, Kind, Name string }

type machineSpec struct {
	InfrastructureRef reference
	Bootstrap         struct{ ConfigRef reference }
}

// coreObject is a Cluster, a Machine or a MachinePool.
type coreObject struct {
	Metadata metav1.ObjectMeta
	Spec     struct {
		machineSpec
		ControlPlaneRef      reference
		ControlPlaneEndpoint struct{ Host string }
		Template             struct{ Spec machineSpec }
	}
}

// player is a provider's object, in the version that the core reads.
type player struct {
	*manifest.Object
	contract string
}

// survey is one reading of a cluster. It lists each kind once.
type survey struct {
	client              *kube.Client
	namespace, selector string
	// coreContract is the newest one that the core knows.
	coreContract string
	players      map[schema.GroupKind]map[types.NamespacedName]*player

	gaps []Gap
	err  error
}

// FindGaps returns the gaps of a Cluster. A namespace or a name of "" stands for all. After an error, it still returns those
// that it could see.
func FindGaps(ctx context.Context, client *kube.Client, namespace, name string) ([]Gap, error) {
	ctx, cancel := context.WithTimeout(ctx, 3*kube.QuickTimeout)
	defer cancel()
	clusters, err := client.Stored(ctx, manifest.ClusterGroup, "Cluster")
	if clusters.APIVersion == "" {
		return nil, err
	}

	s := &survey{
		client: client, namespace: namespace, coreContract: path.Base(clusters.APIVersion),
		players: map[schema.GroupKind]map[types.NamespacedName]*player{},
	}
	all := s.listCore(ctx, "Cluster")

	// The core gives this label to all that it takes up for a Cluster.
	if name != "" {
		s.selector = manifest.ClusterLabel + "=" + name
	}
	for _, cluster := range all {
		if name == "" || cluster.Metadata.Name == name {
			s.reviewCluster(ctx, cluster)
		}
	}
	for _, machine := range s.listCore(ctx, "Machine") {
		s.review(s.find(ctx, machine, machine.Spec.Bootstrap.ConfigRef), bootstrapConfig)
		// The core takes only the provider ID from the machine of a pool.
		if _, isInPool := machine.Metadata.Labels[manifest.ClusterGroup+"/pool-name"]; !isInPool {
			s.review(s.find(ctx, machine, machine.Spec.InfrastructureRef), infraMachine)
		}
	}
	for _, pool := range s.listCore(ctx, "MachinePool") {
		s.review(s.find(ctx, pool, pool.Spec.Template.Spec.Bootstrap.ConfigRef), bootstrapConfig)
		s.review(s.find(ctx, pool, pool.Spec.Template.Spec.InfrastructureRef), infraMachinePool)
	}
	return s.gaps, s.err
}

// listCore returns the objects of one of the core's kinds, without those that are being deleted.
func (s *survey) listCore(ctx context.Context, kind string) []coreObject {
	all := manifest.Ref{APIVersion: manifest.ClusterGroup + "/" + s.coreContract, Kind: kind, Namespace: s.namespace}
	listed, err := kube.List[coreObject](ctx, s.client, all, s.selector)
	s.err = cmp.Or(s.err, err)
	return slices.DeleteFunc(listed, func(o coreObject) bool { return o.Metadata.DeletionTimestamp != nil })
}

// find returns the object that a reference names. It is nil if that is missing, is being deleted or has no contract.
func (s *survey) find(ctx context.Context, from coreObject, to reference) *player {
	if to.Name == "" {
		return nil
	}
	kind := schema.GroupKind{Group: cmp.Or(to.APIGroup, manifest.Ref{APIVersion: to.APIVersion}.Group()), Kind: to.Kind}
	if _, isListed := s.players[kind]; !isListed {
		listed, err := s.listPlayers(ctx, kind)
		s.players[kind], s.err = listed, cmp.Or(s.err, err)
	}
	return s.players[kind][types.NamespacedName{Namespace: from.Metadata.Namespace, Name: to.Name}]
}

// listPlayers reads the objects of a kind as the core does, in the version that the label of its CRD names.
func (s *survey) listPlayers(ctx context.Context, kind schema.GroupKind) (map[types.NamespacedName]*player, error) {
	found, err := s.client.Metadata(ctx, manifest.CRDRef(manifest.CRDName(kind.Group, kind.Kind)))
	if found == nil {
		return nil, err
	}
	c := crd{Metadata: *found}
	if s.coreContract == v1beta1 {
		delete(c.Metadata.Labels, labelPrefix+v1beta2)
	}
	if c.claim() == "" {
		return nil, nil
	}

	versions := c.claimedVersions()
	all := manifest.Ref{APIVersion: kind.Group + "/" + versions[len(versions)-1], Kind: kind.Kind, Namespace: s.namespace}
	listed, err := kube.List[map[string]any](ctx, s.client, all, s.selector)
	players := map[types.NamespacedName]*player{}
	for _, fields := range listed {
		if o := manifest.New(fields); o.GetDeletionTimestamp() == nil {
			players[types.NamespacedName{Namespace: o.GetNamespace(), Name: o.GetName()}] = &player{o, c.claim()}
		}
	}
	return players, err
}

// isSet reports whether the field at a path has a value other than false or "".
func (p *player) isSet(path string) bool {
	value, _, _ := unstructured.NestedFieldNoCopy(p.Object.Object, strings.Split(path, ".")...) // What is malformed counts as missing.
	return value != nil && value != false && value != ""
}

// saysReady reports whether the object calls itself ready, by a condition or by the flag of any contract.
func (p *player) saysReady(r *role) bool {
	var conditions []metav1.Condition
	_ = p.Get(&conditions, "status", "conditions") // What is malformed counts as missing.
	if meta.IsStatusConditionTrue(conditions, "Ready") || meta.IsStatusConditionTrue(conditions, "Available") {
		return true
	}

	// A provider may give any role the flags of infrastructure, as the book does a pool.
	isTrueFlag := func(f field) bool { return f.need == awaited && f.schemaType == "boolean" && p.isSet(f.path) }
	return slices.ContainsFunc(slices.Concat(r.fields, infraCluster.fields), isTrueFlag)
}

// review notes the first field that the core still waits for in an object that says that it is ready. It reports whether
// the object is there and has them all.
func (s *survey) review(p *player, r *role) (isComplete bool) {
	if p == nil || !p.saysReady(r) {
		return false
	}
	for _, f := range fieldsUnder(p.contract, r.fields) {
		if f.need == awaited && !p.isSet(f.path) {
			s.gaps = append(s.gaps, Gap{
				Object: p.Ref(), Rule: "awaited",
				Lack: fmt.Sprintf("says that it is ready, and has not set %s, which the core waits for under the %s contract", f.path, p.contract),
				Fix:  fmt.Sprintf("have its controller set that field, and see that the CRD has it (the book's contracts/%s)", r.page),
			})
			return false
		}
	}
	return true
}

// reviewCluster reviews a Cluster's infrastructure and control plane, and then what the two must give it.
func (s *survey) reviewCluster(ctx context.Context, cluster coreObject) {
	infrastructure, plane := s.find(ctx, cluster, cluster.Spec.InfrastructureRef), s.find(ctx, cluster, cluster.Spec.ControlPlaneRef)
	isProvisioned, isInitialized := s.review(infrastructure, infraCluster), s.review(plane, controlPlane)

	// A hosted control plane brings the endpoint, and may take its time. One that is made of Machines needs it first.
	const host = endpointPath + ".host"
	mayBringEndpoint := plane != nil && (plane.isSet(host) || (!isInitialized && !plane.isSet("spec.machineTemplate")))
	if isProvisioned && cluster.Spec.ControlPlaneEndpoint.Host == "" && !infrastructure.isSet(host) && !mayBringEndpoint {
		s.gaps = append(s.gaps, Gap{
			Object: infrastructure.Ref(), Rule: "awaited",
			Lack: "is provisioned, and neither it nor the Cluster nor a control plane has set " + endpointPath,
			Fix:  "have its controller set that field, or set it in the template (the book's contracts/infra-cluster)",
		})
	}
	if isInitialized {
		s.reviewKubeconfig(ctx, cluster, plane)
	}
}

// reviewKubeconfig looks for the Secret by which the core reaches a workload cluster. The core reads it from a cache that
// has only the Secrets with the label. See createRESTConfig in controllers/clustercache, and core/setup of v1.14.2.
func (s *survey) reviewKubeconfig(ctx context.Context, cluster coreObject, plane *player) {
	secret := manifest.CoreRef("Secret", cluster.Metadata.Namespace, cluster.Metadata.Name+"-kubeconfig")
	found, err := s.client.Metadata(ctx, secret)
	if err != nil {
		s.err = cmp.Or(s.err, err)
		return
	}

	gap := Gap{
		Object: plane.Ref(), Rule: "kubeconfig",
		Fix: fmt.Sprintf("have its controller create that Secret with the label `%s: %s` (the book's contracts/control-plane)", manifest.ClusterLabel, cluster.Metadata.Name),
	}
	switch {
	case found == nil:
		gap.Lack = fmt.Sprintf("is initialized, and there is no Secret %s, by which the core reaches the cluster", secret.Name)
	case !metav1.HasLabel(*found, manifest.ClusterLabel):
		gap.Lack = fmt.Sprintf("is initialized, and the Secret %s lacks the label %s, so the core cannot see it", secret.Name, manifest.ClusterLabel)
	default:
		return
	}
	s.gaps = append(s.gaps, gap)
}
