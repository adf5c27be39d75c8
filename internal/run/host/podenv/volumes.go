package podenv

import (
	"context"
	"os"
	"path/filepath"
	"slices"

	"github.com/pkg/errors"
	corev1 "k8s.io/api/core/v1"

	"github.com/tilt-prepare/tilt-prepare/internal/model/workload"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
)

// Volume maps a path in a volume to its content.
type Volume map[string][]byte

// writeVolumes copies the container's volumes below Root. Those that cert-manager would fill get a certificate from
// the local CA.
func (p *Pod) writeVolumes(ctx context.Context) error {
	// The folder itself stays, since it is the working directory of a Delve that may go on running.
	leftovers, _ := os.ReadDir(p.Root)
	for _, entry := range leftovers {
		if err := os.RemoveAll(filepath.Join(p.Root, entry.Name())); err != nil {
			return err
		}
	}

	for _, mount := range p.Container.VolumeMounts {
		i := slices.IndexFunc(p.Container.Pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })
		// A hostPath is left to mean this machine's path, such as the Docker socket.
		if i < 0 || p.Container.Pod.Spec.Volumes[i].HostPath != nil {
			continue
		}

		volume := p.Container.Pod.Spec.Volumes[i]
		content := p.Certificate
		isCertificate := filepath.Clean(mount.MountPath) == workload.DefaultCertDir ||
			volume.Secret != nil && slices.Contains(p.CertificateSecrets, volume.Secret.SecretName)
		if !isCertificate {
			var err error
			if content, err = p.volumeFiles(ctx, volume); err != nil {
				return errors.Wrapf(err, "the volume %s", volume.Name)
			}
		}

		// A subPath mounts one file of the volume.
		if data, isFile := content[mount.SubPath]; isFile {
			content = Volume{"": data}
		}
		if err := p.writeFiles(mount.MountPath, content); err != nil {
			return err
		}
		p.mounts = append(p.mounts, mount.MountPath)
	}
	return p.writeFiles(workload.DefaultCertDir, p.Certificate)
}

// volumeFiles reads the Secrets and ConfigMaps of a volume from the cluster. Any other volume is empty.
func (p *Pod) volumeFiles(ctx context.Context, volume corev1.Volume) (Volume, error) {
	// A Secret or a ConfigMap volume is a projection with one source.
	var sources []corev1.VolumeProjection
	switch {
	case volume.Secret != nil:
		name := corev1.LocalObjectReference{Name: volume.Secret.SecretName}
		sources = append(sources, corev1.VolumeProjection{Secret: &corev1.SecretProjection{
			LocalObjectReference: name, Items: volume.Secret.Items, Optional: volume.Secret.Optional,
		}})
	case volume.ConfigMap != nil:
		from := volume.ConfigMap
		sources = append(sources, corev1.VolumeProjection{ConfigMap: &corev1.ConfigMapProjection{
			LocalObjectReference: from.LocalObjectReference, Items: from.Items, Optional: from.Optional,
		}})
	case volume.Projected != nil:
		sources = volume.Projected.Sources
	}

	content := Volume{}
	for _, source := range sources {
		var data Volume
		var items []corev1.KeyToPath
		var err error
		if from := source.Secret; from != nil {
			items = from.Items
			data, err = p.data(ctx, "Secret", from.Name, from.Optional)
		} else if from := source.ConfigMap; from != nil {
			items = from.Items
			data, err = p.data(ctx, "ConfigMap", from.Name, from.Optional)
		}
		if err != nil {
			return nil, err
		}

		// Items select keys and rename them. Without any, each key is a file.
		for key, value := range data {
			if len(items) == 0 {
				content[key] = value
			}
			for _, item := range items {
				if item.Key == key {
					content[item.Path] = value
				}
			}
		}
	}
	return content, nil
}

func (p *Pod) writeFiles(mountPath string, content Volume) error {
	// Cleaning from the container's root keeps a path with .. inside Root.
	below := func(path string) string { return filepath.Join(p.Root, filepath.Join("/", mountPath, path)) }
	if len(content) == 0 {
		return os.MkdirAll(below(""), 0o700)
	}
	for path, data := range content {
		if err := files.Write(below(path), data, files.Private); err != nil {
			return err
		}
	}
	return nil
}
