// Package kustomize runs kustomize in process, and records what it reads.
package kustomize

import (
	"context"
	"sync"
	"time"

	"github.com/pkg/errors"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/openapi"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/cache"
)

// buildTimeout bounds the wait for a remote, since kustomize's HTTP client has no limit.
const buildTimeout = 3 * time.Minute

// AddonFlags are the flags that upstream builds additional kustomizations and observability tools with.
var AddonFlags = []string{"--enable-helm", "--load-restrictor=LoadRestrictionsNone"}

// Request says what to build.
type Request struct {
	Dir string
	// Key is the setting that names Dir, if that is not kustomize_folder, and Position is its place.
	Key      string
	Position finding.Position
	Flags    []string
	// Inputs records what is read.
	Inputs *cache.Recorder
	// Plain turns off the shortcut around CRD schemas.
	Plain bool
	// CheckedSchemas is from an earlier Result. These schemas are not parsed again.
	CheckedSchemas []string
}

// Result is kustomize's output.
type Result struct {
	// Documents hold one object each, as YAML. A CRD's schemas may be placeholders.
	Documents [][]byte
	// Schemas puts the schemas back.
	Schemas Schemas
}

// schemaState guards kustomize's global OpenAPI schema. Builds share it, unless one brings its own.
var schemaState sync.RWMutex

// Build runs kustomize.
func Build(ctx context.Context, request Request) (Result, error) {
	options, err := parseOptions(request.Flags)
	if err != nil {
		return Result{}, err
	}
	if options.PluginConfig.PluginRestrictions != types.PluginRestrictionsBuiltinsOnly {
		request.Inputs.Volatile = "it runs kustomize plugins, whose inputs are unknown"
		request.Plain = true
	}
	ctx, cancel := context.WithTimeout(ctx, buildTimeout)
	defer cancel()

	cut, ownSchema := !request.Plain, false
	for {
		files := newFileSystem(request, cut, ownSchema)
		documents, err := files.runUntil(ctx, options)
		hasNoKnownMistake := err == nil || len(files.mistakes) == 0
		switch {
		case ctx.Err() != nil:
			const fix = "check that its remotes can be reached"
			return Result{}, errors.Wrapf(ctx.Err(), "kustomize did not finish in %s; %s", request.Dir, fix)
		case files.wantsOwnSchema:
			cut, ownSchema = false, true
		case hasNoKnownMistake && files.cutter.mayHaveChanged(documents, err):
			cut = false
		case err != nil:
			return Result{}, files.explain(err)
		default:
			files.recordCharts(options)
			return Result{Documents: documents, Schemas: files.cutter.schemas}, nil
		}
	}
}

// runUntil runs kustomize, and stops waiting for it when the context ends, since it cannot be cancelled.
func (f *fileSystem) runUntil(ctx context.Context, options *krusty.Options) ([][]byte, error) {
	type outcome struct {
		documents [][]byte
		err       error
	}
	done := make(chan outcome, 1)
	go func() {
		documents, err := f.run(options)
		done <- outcome{documents, err}
	}()
	select {
	case result := <-done:
		f.Inputs.Merge(f.record)
		return result.documents, result.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (f *fileSystem) run(options *krusty.Options) (documents [][]byte, err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case refusedDownload:
			f.noteRefused(cause)
			err = errors.New("a download was refused")
		default:
			err = errors.Errorf("kustomize crashed: %v", cause)
		}
	}()
	defer f.notices.release()
	if f.ownSchema {
		schemaState.Lock()
		defer schemaState.Unlock()
		openapi.ResetOpenAPI()
		defer openapi.ResetOpenAPI()
	} else {
		schemaState.RLock()
		defer schemaState.RUnlock()
		// kustomize reads the schema's maps without its own lock, so they must be filled before it runs.
		openapi.Schema()
	}
	resources, err := krusty.MakeKustomizer(options).Run(f, f.Dir)
	if err != nil {
		return nil, err
	}
	for _, resource := range resources.Resources() {
		document, err := resource.AsYAML()
		if err != nil {
			return nil, errors.Wrap(err, resource.CurId().String())
		}
		documents = append(documents, document)
	}
	return documents, nil
}
