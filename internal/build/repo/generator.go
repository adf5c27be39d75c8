package repo

import (
	"encoding/json"
	"os"
	"slices"
	"strings"

	"github.com/tilt-prepare/tilt-prepare/internal/prepare/cache"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/redact"
	"github.com/tilt-prepare/tilt-prepare/provider"
)

// maskGenerator keeps the credentials in a generator's command, if there is one, out of the plan, which is safe to
// share. The real command then goes into a private file.
func maskGenerator(job cache.Job, path string, generate *provider.Generate) error {
	if generate == nil {
		return os.RemoveAll(path)
	}

	var secrets redact.Secrets
	real := generate.Command
	secrets.AddCommandLine(strings.Join(real, " "))
	generate.Command = nil
	for _, arg := range real {
		generate.Command = append(generate.Command, secrets.Hide(arg))
	}
	if slices.Equal(generate.Command, real) {
		return os.RemoveAll(path)
	}

	data, err := json.Marshal(real)
	if err != nil {
		return err
	}
	return job.Write(path, data, files.Private)
}
