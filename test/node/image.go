package main

import (
	"fmt"
	"os"
	"os/exec"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

// pull unpacks an image into root, in place of what is there, and returns its configuration.
func pull(image, root string) (*v1.Config, error) {
	ref, err := name.ParseReference(image)
	if err != nil {
		return nil, err
	}
	if ref.Context().Scheme() != "http" {
		return nil, fmt.Errorf("%s is not in a local registry", image)
	}
	pulled, err := remote.Image(ref)
	if err != nil {
		return nil, err
	}
	file, err := pulled.ConfigFile()
	if err != nil {
		return nil, err
	}
	if err := os.RemoveAll(root); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(root, 0o755); err != nil {
		return nil, err
	}
	files := mutate.Extract(pulled)
	defer files.Close()
	tar := exec.Command("tar", "--extract", "--numeric-owner", "--directory", root)
	tar.Stdin = files
	if output, err := tar.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("unpacking %s: %w: %s", image, err, output)
	}
	return &file.Config, nil
}
