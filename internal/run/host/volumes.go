package host

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/pkg/errors"
	corev1 "k8s.io/api/core/v1"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
)

// volumeContent maps a path in a volume to its content.
type volumeContent map[string][]byte

// writeVolumes copies the container's volumes below root. Those that cert-manager would fill get a certificate from
// the local CA.
func (p *pod) writeVolumes(ctx context.Context, certificateSecrets []string) error {
	certificate, key, err := p.ca.Issue(time.Now(), p.Address, "localhost", "127.0.0.1")
	if err != nil {
		return err
	}
	p.serving = volumeContent{"tls.crt": certificate, "tls.key": key, "ca.crt": p.ca.PEM()}
	// The folder itself stays, since it is the working directory of a Delve that may go on running.
	leftovers, _ := os.ReadDir(p.root())
	for _, entry := range leftovers {
		if err := os.RemoveAll(filepath.Join(p.root(), entry.Name())); err != nil {
			return err
		}
	}
	for _, mount := range p.controller.VolumeMounts {
		i := slices.IndexFunc(p.controller.Pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })
		// A hostPath is left to mean this machine's path, such as the Docker socket.
		if i < 0 || p.controller.Pod.Spec.Volumes[i].HostPath != nil {
			continue
		}
		volume := p.controller.Pod.Spec.Volumes[i]
		content := p.serving
		isCertificate := filepath.Clean(mount.MountPath) == defaultCertDir ||
			volume.Secret != nil && slices.Contains(certificateSecrets, volume.Secret.SecretName)
		if !isCertificate {
			if content, err = p.volumeFiles(ctx, volume); err != nil {
				return errors.Wrapf(err, "the volume %s", volume.Name)
			}
		}
		if data, isFile := content[mount.SubPath]; isFile {
			content = volumeContent{"": data}
		}
		if err := p.writeFiles(mount.MountPath, content); err != nil {
			return err
		}
		p.mounts = append(p.mounts, mount.MountPath)
	}
	return p.writeFiles(defaultCertDir, p.serving)
}

func (p *pod) volumeFiles(ctx context.Context, volume corev1.Volume) (volumeContent, error) {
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
	content := volumeContent{}
	for _, source := range sources {
		var data volumeContent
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

func (p *pod) writeFiles(mountPath string, content volumeContent) error {
	// Cleaning from the container's root keeps a path with .. inside root.
	below := func(path string) string { return filepath.Join(p.root(), filepath.Join("/", mountPath, path)) }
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
