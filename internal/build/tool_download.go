package build

import (
	"context"
	"encoding/json"
	"os"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/command"
)

// Module is a downloaded Go module.
type Module struct {
	// Dir holds its files, and GoMod is its go.mod.
	Dir, GoMod string
}

// DownloadModule fetches a module, given as PATH@VERSION, into Go's module cache.
func DownloadModule(ctx context.Context, query string) (Module, error) {
	// Outside any module, nothing of the user's is changed.
	dir, err := os.MkdirTemp("", "tilt-prepare-module")
	if err != nil {
		return Module{}, err
	}
	defer os.RemoveAll(dir)
	args := []string{"go", "mod", "download", "-json", "--", query}
	output, err := command.Command{Args: args, Dir: dir, Env: OwnModuleEnv()}.Bytes(ctx)
	var result struct {
		Module
		Error string
	}
	if json.Unmarshal(output, &result) == nil && result.Error != "" {
		err = errors.New(result.Error)
	}
	return result.Module, err
}
