package template

import "github.com/tilt-prepare/tilt-prepare/internal/manifest"

// Result is what applying a template has put into the cluster. It is what `template apply --output json` prints.
type Result struct {
	Template string `json:"template"`
	// Cluster is nil for a ClusterClass.
	Cluster *manifest.Ref `json:"cluster,omitempty"`
	// Objects start with those of a ClusterClass that was applied for the template.
	Objects []manifest.Ref `json:"objects"`
}

// Result returns what was applied, once Run has succeeded.
func (r *Rendered) Result() Result {
	result := Result{Template: r.Name, Objects: []manifest.Ref{}}
	if r.appliedClass != nil {
		result.Objects = r.appliedClass.Result().Objects
	}

	for _, o := range r.Objects {
		result.Objects = append(result.Objects, o.Ref())
	}
	if cluster := r.cluster(); cluster.IsCluster() {
		result.Cluster = &cluster
	}
	return result
}
