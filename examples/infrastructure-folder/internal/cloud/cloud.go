// Package cloud is a fake cloud: each resource is a JSON file in a folder.
// Like a real one, it makes a new resource on each Create, and it knows nothing of Kubernetes.
package cloud

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// The kinds of resource.
const (
	Network = "net"
	VM      = "vm"
)

// Resource is a network or a VM.
type Resource struct {
	ID   string `json:"id"`
	Tag  string `json:"tag"`
	Size string `json:"size,omitempty"`
}

// Cloud keeps its resources in Dir.
type Cloud struct{ Dir string }

// Create makes a resource with a fresh ID. It fails while the file "outage" is in the folder.
func (c Cloud) Create(kind, tag, size string) (*Resource, error) {
	if _, err := os.Stat(filepath.Join(c.Dir, "outage")); err == nil {
		return nil, errors.New("cloud: 503 service unavailable")
	}
	resource := &Resource{ID: kind + "-" + strings.ToLower(rand.Text()[:8]), Tag: tag, Size: size}
	data, err := json.Marshal(resource)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(c.Dir, 0o700); err != nil {
		return nil, err
	}
	temporary := filepath.Join(c.Dir, "."+resource.ID)
	if err := os.WriteFile(temporary, append(data, '\n'), 0o600); err != nil {
		return nil, err
	}
	return resource, os.Rename(temporary, c.path(resource.ID))
}

// Find returns the resource with that tag, or nil.
func (c Cloud) Find(kind, tag string) (*Resource, error) {
	files, err := filepath.Glob(c.path(kind + "-*"))
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		data, err := os.ReadFile(file)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		resource := &Resource{}
		if err := json.Unmarshal(data, resource); err != nil {
			return nil, err
		}
		if resource.Tag == tag {
			return resource, nil
		}
	}
	return nil, nil
}

// Delete removes a resource.
func (c Cloud) Delete(id string) error { return os.Remove(c.path(id)) }

func (c Cloud) path(id string) string { return filepath.Join(c.Dir, id+".json") }
