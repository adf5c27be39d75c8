package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// containerSpec works out the container's command, variables, user and volumes from the pod and its image.
func (p *pod) containerSpec(ctx context.Context, image *v1.Config) (spec, error) {
	own := p.Spec.Containers[0]
	s := spec{Root: filepath.Join(p.dir(), "root"), Hostname: p.Name, Dir: cmp.Or(own.WorkingDir, image.WorkingDir, "/")}
	s.Env = append(image.Env,
		"KUBERNETES_SERVICE_HOST="+p.node.network.gateway.String(), "KUBERNETES_SERVICE_PORT="+apiPort)
	values := map[string]string{}
	for _, variable := range own.Env {
		value, err := p.valueOf(ctx, variable)
		if err != nil {
			return s, err
		}
		values[variable.Name], s.Env = value, append(s.Env, variable.Name+"="+value)
	}
	command := own.Command
	if len(command) == 0 {
		command = image.Entrypoint
	}
	for _, arg := range slices.Concat(command, own.Args) {
		s.Args = append(s.Args, expand(arg, values))
	}
	for _, mount := range own.VolumeMounts {
		i := slices.IndexFunc(p.Spec.Volumes, func(volume corev1.Volume) bool { return volume.Name == mount.Name })
		dir, err := p.writeVolume(ctx, p.Spec.Volumes[i])
		if err != nil {
			return s, err
		}
		s.Mounts = append(s.Mounts, bindMount{From: dir, To: mount.MountPath, ReadOnly: mount.ReadOnly})
	}

	_, _ = fmt.Sscanf(image.User, "%d:%d", &s.User, &s.Group) // An image that names no user runs as root.
	security := cmp.Or(own.SecurityContext, &corev1.SecurityContext{})
	ofPod := cmp.Or(p.Spec.SecurityContext, &corev1.PodSecurityContext{})
	s.User = *cmp.Or(security.RunAsUser, ofPod.RunAsUser, &s.User)
	s.Group = *cmp.Or(security.RunAsGroup, ofPod.RunAsGroup, &s.Group)
	s.ReadOnly = *cmp.Or(security.ReadOnlyRootFilesystem, new(false))
	if s.User == 0 && *cmp.Or(security.RunAsNonRoot, ofPod.RunAsNonRoot, new(false)) {
		return s, errors.New("container has runAsNonRoot and image will run as root")
	}
	return s, nil
}

// expand replaces $(NAME) and $$ as the kubelet does.
func expand(text string, values map[string]string) string {
	return regexp.MustCompile(`\$\$|\$\([^)]*\)`).ReplaceAllStringFunc(text, func(reference string) string {
		if value, known := values[strings.Trim(reference, "$()")]; known {
			return value
		}
		return strings.Replace(reference, "$$", "$", 1)
	})
}

func (p *pod) valueOf(ctx context.Context, variable corev1.EnvVar) (string, error) {
	switch from := variable.ValueFrom; {
	case from == nil:
		return variable.Value, nil
	case from.SecretKeyRef != nil:
		secret, err := p.node.client.Secrets(p.Namespace).Get(ctx, from.SecretKeyRef.Name, metav1.GetOptions{})
		return string(secret.Data[from.SecretKeyRef.Key]), err
	case from.FieldRef != nil:
		fields := map[string]string{"metadata.name": p.Name, "metadata.namespace": p.Namespace,
			"metadata.uid": string(p.UID)}
		if value, known := fields[from.FieldRef.FieldPath]; known {
			return value, nil
		}
	}
	return "", fmt.Errorf("this node does not know the source of the variable %s", variable.Name)
}

// writeVolume returns the folder of a volume. An emptyDir keeps its files when the container restarts.
func (p *pod) writeVolume(ctx context.Context, volume corev1.Volume) (string, error) {
	files, err := p.filesOf(ctx, volume)
	if err != nil {
		return "", err
	}
	dir := filepath.Join(p.dir(), "volumes", volume.Name)
	err = errors.Join(os.MkdirAll(dir, 0o755), os.Chmod(dir, 0o777))
	for name, data := range files {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), data, 0o644))
	}
	return dir, err
}

func (p *pod) filesOf(ctx context.Context, volume corev1.Volume) (map[string][]byte, error) {
	client := p.node.client
	switch {
	case volume.EmptyDir != nil:
		return nil, nil
	case volume.Secret != nil:
		secret, err := client.Secrets(p.Namespace).Get(ctx, volume.Secret.SecretName, metav1.GetOptions{})
		return secret.Data, err
	case strings.HasPrefix(volume.Name, "kube-api-access-"):
		ca, caErr := client.ConfigMaps(p.Namespace).Get(ctx, "kube-root-ca.crt", metav1.GetOptions{})
		token, err := client.ServiceAccounts(p.Namespace).
			CreateToken(ctx, p.Spec.ServiceAccountName, &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
		return map[string][]byte{
			"ca.crt": []byte(ca.Data["ca.crt"]), "token": []byte(token.Status.Token), "namespace": []byte(p.Namespace),
		}, errors.Join(caErr, err)
	}
	return nil, fmt.Errorf("this node does not know the kind of the volume %s", volume.Name)
}
