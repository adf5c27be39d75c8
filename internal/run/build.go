package run

import (
	"context"
	stderrors "errors"
	"fmt"
	"os"
	"time"

	"github.com/pkg/errors"
	corev1 "k8s.io/api/core/v1"

	"github.com/tilt-prepare/tilt-prepare/internal/model/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare"
	"github.com/tilt-prepare/tilt-prepare/internal/run/deploy"
	"github.com/tilt-prepare/tilt-prepare/internal/run/gobuild"
	"github.com/tilt-prepare/tilt-prepare/internal/run/host"
	"github.com/tilt-prepare/tilt-prepare/internal/run/kube"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// glanceTimeout bounds a question whose answer a build can do without.
const glanceTimeout = 3 * time.Second

// Build generates, compiles and installs a provider's binary. A changed CRD is applied before the binary is installed.
func (s *Session) Build(ctx context.Context, name string) error {
	provider, err := s.Provider(name)
	if err != nil {
		return err
	}
	if provider.Build == nil {
		return errors.Errorf("%s has nothing to build; set `image` in its config", name)
	}
	unlock, err := s.dir().Lock(ctx, "build-"+name)
	if err != nil {
		return err
	}
	defer unlock()
	builder := gobuild.Builder{Dir: s.dir(), Provider: provider, Platform: gobuild.Host, Log: s.Log}
	if !provider.OnHost() {
		builder.Platform = s.nodePlatform(ctx)
	}
	// The imports are recorded after a failure too, since its fix may be in a package that was not watched.
	return stderrors.Join(s.buildAndInstall(ctx, builder), builder.RecordSources(ctx))
}

func (s *Session) buildAndInstall(ctx context.Context, builder gobuild.Builder) error {
	if err := builder.Generate(ctx); err != nil {
		return err
	}
	if err := builder.Compile(ctx); err != nil {
		return err
	}
	name := builder.Provider.Name
	if builder.Provider.OnHost() {
		// Run applies changed CRDs before it starts the binary.
		if err := builder.Install(); err != nil {
			return err
		}
		return host.LearnFlags(ctx, s.dir(), name)
	}
	// The first binary has no CRDs to wait for: its apply comes after it.
	if _, err := os.Stat(s.dir().Binary(name, false)); err == nil {
		if err := s.applyChangedCRDs(ctx, name); err != nil {
			fmt.Fprintf(s.Log, "Warning: the changed CRDs could not be applied ahead of the binary: %v\n", err)
		}
	}
	return builder.Install()
}

// applyChangedCRDs prepares again, because the generator may just have rewritten them.
func (s *Session) applyChangedCRDs(ctx context.Context, name string) error {
	fresh, err := prepare.Run(ctx, s.Options)
	if err != nil {
		return err
	}
	provider := fresh.Provider(name)
	client, err := s.Connect()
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
	ctx, cancel := kube.WithApplyTimeout(ctx, s.Plan.Cluster.ApplyTimeout)
	defer cancel()
	return s.applyLocked(ctx, client, name, earlySet(provider, objects), deploy.ApplyCRDs)
}

// crdsChanged is false for a provider that has not been applied, or a cluster that does not answer.
func crdsChanged(ctx context.Context, client *kube.Client, provider *plan.Provider) bool {
	ctx, cancel := context.WithTimeout(ctx, glanceTimeout)
	defer cancel()
	record, _ := deploy.ReadRecord(ctx, client, providerRecord(provider.Name))
	return len(record.Objects) > 0 && record.CRDDigest != provider.CRDDigest
}

func (s *Session) nodePlatform(ctx context.Context) gobuild.Platform {
	ctx, cancel := context.WithTimeout(ctx, glanceTimeout)
	defer cancel()
	var nodes []corev1.Node
	if client, err := s.Connect(); err == nil {
		nodes, _ = kube.List[corev1.Node](ctx, client, manifest.CoreRef("Node", "", ""), "")
	}
	for _, node := range nodes {
		if info := node.Status.NodeInfo; info.Architecture != "" && info.OperatingSystem != "windows" {
			return gobuild.Platform{OS: "linux", Arch: info.Architecture}
		}
	}
	fmt.Fprintf(s.Log, "No node tells its architecture, so this machine's (%s) is used.\n", gobuild.Host.Arch)
	return gobuild.Platform{OS: "linux", Arch: gobuild.Host.Arch}
}
