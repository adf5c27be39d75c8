package pod

import (
	"context"
	stderrors "errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/tilt-prepare/tilt-prepare/internal/build"
	"github.com/tilt-prepare/tilt-prepare/internal/build/compile"
	"github.com/tilt-prepare/tilt-prepare/internal/deploy"
	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/supervisor"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// Build compiles the provider for the cluster's nodes, and puts it into the image's context with the supervisor and
// Delve. A changed CRD is applied before the binary arrives there.
func (r *Runner) Build(ctx context.Context) error {
	platform, err := r.nodePlatform(ctx)
	if err != nil {
		return err
	}

	builder := build.Builder{
		Dir: r.dir(), Provider: r.Provider, Others: r.Plan.Providers, Platform: platform, Log: r.Log, Step: r.Step,
	}
	return builder.Run(ctx, func() error {
		if err := stderrors.Join(r.addBasics(ctx), r.addTools(ctx, builder), r.stageImageFiles()); err != nil {
			return err
		}

		// The first binary has no CRDs to wait for: its apply comes after it.
		if r.hasBinary() {
			switch err := r.applyChangedCRDs(ctx); {
			case deploy.NeedsReset(err):
				return err // Only the binary that runs can read the stored objects, and release them.
			case err != nil:
				fmt.Fprintf(r.Log, "Warning: the changed CRDs could not be applied ahead of the binary: %v\n", err)
			}
		}

		builtWith := compile.BuiltWith(r.dir(), r.Provider.Name)
		if err := builder.Install(r.dir().ImageBinary(r.Provider.Name), build.ByCopy); err != nil {
			return err
		}

		// A live update cannot bring what other settings put into the image.
		if builtWith != "" && builtWith != compile.SettingsDigest(r.Provider) {
			r.Step.Update(func(step *loop.Step) { step.ImageChanged = time.Now() })
		}
		return nil
	})
}

func (r *Runner) hasBinary() bool {
	_, err := os.Stat(r.dir().ImageBinary(r.Provider.Name))
	return err == nil
}

// addTools puts the supervisor and, when debugging, Delve into the image's context.
func (r *Runner) addTools(ctx context.Context, builder build.Builder) error {
	imageContext := r.dir().ImageContext(r.Provider.Name)
	program, err := build.Supervisor(ctx, builder.Platform)
	if err != nil {
		return err
	}
	if err := builder.Copy(program, filepath.Join(imageContext, supervisor.ProgramFile)); err != nil {
		return err
	}
	delvePath := filepath.Join(imageContext, supervisor.DelveFile)
	if r.Provider.Debug.Port == 0 {
		return os.RemoveAll(delvePath)
	}
	delve, err := builder.Delve(ctx)
	if err != nil {
		return err
	}
	return builder.Copy(delve, delvePath)
}

// applyChangedCRDs applies the CRDs that differ from the last apply. It prepares again, because the generator may just
// have rewritten them.
func (r *Runner) applyChangedCRDs(ctx context.Context) error {
	fresh, err := r.Prepare(ctx)
	if err != nil {
		return err
	}
	provider := fresh.Provider(r.Provider.Name)
	client, err := r.Connect()
	if provider == nil || provider.Error != "" || err != nil {
		return nil // Applying reports these.
	}
	if !crdsChanged(ctx, client, provider) {
		return nil
	}
	objects, err := manifest.ReadFiles(provider.Files...)
	if err != nil {
		return err
	}
	ctx, cancel := kube.WithApplyTimeout(ctx, r.Plan.Cluster.ApplyTimeout)
	defer cancel()
	early, _, err := deploy.ProviderSetsWithCA(ctx, client, fresh, provider, objects)
	if err != nil {
		return err
	}
	return deploy.ApplyCRDs(ctx, client, early)
}

// crdsChanged reports whether a provider's CRDs differ from those last applied. It is false for a provider that has
// not been applied, or a cluster that does not answer.
func crdsChanged(ctx context.Context, client *kube.Client, provider *plan.Provider) bool {
	ctx, cancel := context.WithTimeout(ctx, kube.QuickTimeout)
	defer cancel()
	record, _ := deploy.ReadRecord(ctx, client, deploy.ProviderRecord(provider.Name)) // A cluster that does not answer gives none.
	return len(record.Objects) > 0 && record.CRDDigest != provider.CRDDigest
}
