package template

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest/workload"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/command"
	"github.com/tilt-prepare/tilt-prepare/plan"
	providerfile "github.com/tilt-prepare/tilt-prepare/provider"
)

// warnIfOutOfReach warns if the cluster would be made of containers that a controller on the host must call and, on a
// system such as "darwin", cannot. What cannot be read draws no warning, since applying reports it.
func (r *Rendered) warnIfOutOfReach(ctx context.Context, client *kube.Client, p *plan.Plan, goos string) {
	var callers []string
	for _, each := range p.Providers {
		callsWorkloadCluster := each.Type == providerfile.Core || each.Type == providerfile.ControlPlane
		if each.OnHost() && callsWorkloadCluster {
			callers = append(callers, each.Name)
		}
	}
	if len(callers) == 0 || r.ClusterClass {
		return
	}

	objects := slices.Concat(r.Objects, r.infrastructureOfClass(ctx, client))
	makesContainers := func(each plan.Provider) bool { return drivesEngine(each) && definesOneOf(each, objects) }
	if !slices.ContainsFunc(p.Providers, makesContainers) || !command.Engine(p.Cluster.BuildEngine).HidesContainers(ctx, goos) {
		return
	}

	fmt.Fprintf(client.Log, "Warning: this cluster will not become ready, since its machines are containers in the engine's "+
		"virtual machine, which %s on the host cannot reach; use kind with `run: pod`, or a template with the in-memory backend.\n",
		strings.Join(callers, " and "))
}

// infrastructureOfClass returns the infrastructure template, if any, of the Cluster's class in the management cluster.
func (r *Rendered) infrastructureOfClass(ctx context.Context, client *kube.Client) []*manifest.Object {
	ref, hasClass := r.class()
	if !hasClass {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, kube.QuickTimeout)
	defer cancel()

	// Ref is what TemplateRef was before v1beta2.
	var class struct {
		Spec struct {
			Infrastructure struct{ TemplateRef, Ref manifest.Ref }
		}
	}
	if found, _ := client.Get(ctx, ref, &class); !found {
		return nil
	}

	named, template := cmp.Or(class.Spec.Infrastructure.TemplateRef, class.Spec.Infrastructure.Ref), &manifest.Object{}
	named.Namespace = ref.Namespace
	if found, _ := client.Get(ctx, named, &template.Object); !found {
		return nil
	}
	return []*manifest.Object{template}
}

// drivesEngine reports whether a provider's pod mounts the socket of its node's container engine.
func drivesEngine(p plan.Provider) bool {
	objects, _ := manifest.ReadFilesWithoutCRDs(p.Files...) // Applying reports manifests that cannot be read.
	containers, _ := workload.All(objects)                  // Applying reports manifests that cannot be read.
	isSocket := func(volume corev1.Volume) bool {
		return volume.HostPath != nil && slices.Contains([]string{"docker.sock", "podman.sock"}, path.Base(volume.HostPath.Path))
	}
	return slices.ContainsFunc(containers, func(c workload.Container) bool { return slices.ContainsFunc(c.Pod.Spec.Volumes, isSocket) })
}

// definesOneOf reports whether a provider has the CRD of one of the objects. One that asks to be kept in memory makes
// no container, and does not count.
func definesOneOf(p plan.Provider, objects []*manifest.Object) bool {
	own, _ := manifest.ReadFiles(p.Files...) // Applying reports manifests that cannot be read.
	return slices.ContainsFunc(objects, func(o *manifest.Object) bool {
		var direct, templated *struct{}
		_ = o.Get(&direct, "spec", "backend", "inMemory")                        // What is malformed counts as missing.
		_ = o.Get(&templated, "spec", "template", "spec", "backend", "inMemory") // What is malformed counts as missing.
		return direct == nil && templated == nil && slices.ContainsFunc(own, func(crd *manifest.Object) bool {
			return crd.Ref().IsCRD() && o.Ref().Is(crd.Text("spec", "group"), crd.Text("spec", "names", "kind"))
		})
	})
}
