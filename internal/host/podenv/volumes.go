package podenv

import (
	"bytes"
	"context"
	"fmt"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/pkg/errors"
	corev1 "k8s.io/api/core/v1"

	"github.com/tilt-prepare/tilt-prepare/internal/manifest/workload"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
)

// Volume maps a path in a volume to its content.
type Volume map[string][]byte

// readVolumes reads the container's volumes. Those that cert-manager would fill get a certificate from the local CA.
func (p *Pod) readVolumes(ctx context.Context) error {
	p.copies = map[string]Volume{}
	for mount, volume := range Mounts(p.Container) {
		content, err := p.contentOf(ctx, mount, volume)
		if err != nil {
			return err
		}
		p.copies[mount.MountPath] = content
	}
	return nil
}

// writeVolumes replaces all that is below Root with the volumes that were read.
func (p *Pod) writeVolumes() error {
	// The folder itself stays, since it is the working directory of a Delve that may go on running.
	leftovers, _ := os.ReadDir(p.Root) // There is none before the first start.
	for _, entry := range leftovers {
		if err := os.RemoveAll(filepath.Join(p.Root, entry.Name())); err != nil {
			return err
		}
	}

	// A mount inside another comes after it.
	for _, mountPath := range slices.Sorted(maps.Keys(p.copies)) {
		if err := p.writeFiles(mountPath, p.copies[mountPath]); err != nil {
			return err
		}
	}
	return p.writeFiles(workload.DefaultCertDir, p.Certificate)
}

// isInVolume reports whether a path of the container is that of a volume, or of a file or a folder in one.
func (p *Pod) isInVolume(path string) bool {
	for mountPath, content := range p.copies {
		if filepath.Clean(path) == filepath.Clean(mountPath) {
			return true
		}
		for name := range content {
			if files.IsWithin(path, mountPath) && files.IsWithin(filepath.Join(mountPath, name), path) {
				return true
			}
		}
	}
	return false
}

// Mounts lists the container's volumes that the host has copies of. A hostPath is left to mean this machine's path, such
// as the Docker socket.
func Mounts(c workload.Container) iter.Seq2[corev1.VolumeMount, corev1.Volume] {
	return func(yield func(corev1.VolumeMount, corev1.Volume) bool) {
		for _, mount := range c.VolumeMounts {
			i := slices.IndexFunc(c.Pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })
			if i >= 0 && c.Pod.Spec.Volumes[i].HostPath == nil && !yield(mount, c.Pod.Spec.Volumes[i]) {
				return
			}
		}
	}
}

// contentOf returns the files that a mount has now.
func (p *Pod) contentOf(ctx context.Context, mount corev1.VolumeMount, volume corev1.Volume) (content Volume, err error) {
	isCertificateSecret := volume.Secret != nil && slices.Contains(p.CertificateSecrets, volume.Secret.SecretName)
	isCertificate := filepath.Clean(mount.MountPath) == workload.DefaultCertDir || isCertificateSecret
	content = p.Certificate
	if !isCertificate {
		content, err = p.volumeFiles(ctx, volume)
	}

	// A subPath mounts one file of the volume.
	if data, isFile := content[mount.SubPath]; isFile {
		content = Volume{"": data}
	}
	return content, errors.Wrapf(err, "the volume %s", volume.Name)
}

// RenewVolumes makes the copies follow their Secrets and ConfigMaps. As in a pod, one with a subPath does not, and one
// that cannot be read keeps its files.
func (p *Pod) RenewVolumes(ctx context.Context) error {
	for mount, volume := range Mounts(p.Container) {
		if mount.SubPath != "" {
			continue
		}
		was := p.copies[mount.MountPath]
		content, err := p.contentOf(ctx, mount, volume)
		if err != nil || maps.EqualFunc(content, was, bytes.Equal) {
			continue
		}

		p.Secrets.Publish(ctx)
		for path := range was {
			if _, isKept := content[path]; !isKept {
				_ = os.Remove(p.pathOf(mount.MountPath, path)) // The controller may have removed it.
			}
		}
		if err := p.writeFiles(mount.MountPath, content); err != nil {
			return err
		}
		p.copies[mount.MountPath] = content
		fmt.Fprintf(p.Log, "The volume %s has changed, and so have its files in %s.\n", volume.Name, mount.MountPath)
	}
	return nil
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

// pathOf returns where a volume's file is. Cleaning from the container's root keeps a path with .. inside Root.
func (p *Pod) pathOf(mountPath, path string) string {
	return filepath.Join(p.Root, filepath.Join("/", mountPath, path))
}

func (p *Pod) writeFiles(mountPath string, content Volume) error {
	if len(content) == 0 {
		return os.MkdirAll(p.pathOf(mountPath, ""), 0o700)
	}
	for path, data := range content {
		if err := files.Write(p.pathOf(mountPath, path), data, files.Private); err != nil {
			return err
		}
	}
	return nil
}
