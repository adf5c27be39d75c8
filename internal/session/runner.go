package session

import (
	"context"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/deploy"
	"github.com/tilt-prepare/tilt-prepare/internal/host"
	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/pod"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// runner is one way to run a provider's controller: in a pod, or on this machine.
type runner interface {
	// Build compiles the controller, and puts it where its start will find it.
	Build(ctx context.Context) error
	// Apply applies the provider's manifests, and returns the objects among which Tilt finds its workloads.
	Apply(ctx context.Context, client *kube.Client) ([]*manifest.Object, error)
}

// runnerOf chooses between the two.
func (s *Session) runnerOf(provider *plan.Provider, options ApplyOptions) runner {
	if provider.OnHost() {
		return &host.Runner{Plan: s.Plan, Provider: provider, Log: s.Log, Secrets: s.Secrets, Step: s.Step}
	}
	return &pod.Runner{
		Plan: s.Plan, Provider: provider, Log: s.Log, Connect: s.Connect, Prepare: s.Prepare, Step: s.Step,
		UnderTilt: s.Resource != "", Image: options.Image, Wait: options.Wait,
	}
}

// builtProvider returns a provider that is built from source.
func (s *Session) builtProvider(name string) (*plan.Provider, error) {
	provider, err := s.Provider(name)
	if err != nil {
		return nil, err
	}
	if provider.Build == nil {
		return nil, errors.Errorf("%s has nothing to build; set `image` in its config", name)
	}
	return provider, nil
}

// Build generates, compiles and installs a provider's binary.
func (s *Session) Build(ctx context.Context, name string) error {
	provider, err := s.builtProvider(name)
	if err != nil {
		return err
	}
	if len(provider.MissingVariables) > 0 {
		return errors.Errorf("%s is not built: %s", name, provider.Error)
	}

	unlock, err := files.Lock(ctx, s.dir().BuildLock(name), "another build of "+name)
	if err != nil {
		return err
	}
	defer unlock()
	return s.runnerOf(provider, ApplyOptions{}).Build(ctx)
}

// hostRunner returns the runner of a provider that is prepared and has a controller on this machine.
func (s *Session) hostRunner(name string) (*host.Runner, error) {
	provider, err := s.prepared(name)
	if err != nil {
		return nil, err
	}
	onHost, isOnHost := s.runnerOf(provider, ApplyOptions{}).(*host.Runner)
	if !isOnHost || provider.Controller == nil {
		return nil, errors.Errorf("%s has no controller on the host; set `run: host` for it", name)
	}
	return onHost, nil
}

// Run runs a provider's controller on this machine until it or the context ends.
func (s *Session) Run(ctx context.Context, name string) error {
	onHost, err := s.hostRunner(name)
	if err != nil {
		return err
	}
	client, err := s.Connect()
	if err != nil {
		return err
	}

	onHost.Prepare = func(ctx context.Context) (_ *plan.Plan, err error) {
		fresh := *s
		fresh.Plan, err = s.Prepare(ctx)
		if err != nil {
			return nil, err
		}
		_, err = fresh.hostRunner(name)
		return fresh.Plan, err
	}
	return s.whileHolding(ctx, client, name, func(ctx context.Context) error {
		// Under Tilt the apply has done this.
		if s.Resource == "" {
			deploy.CreateOtherProvidersCRDs(ctx, client, s.Plan, onHost.Provider)
		}
		return onHost.Run(ctx, client)
	})
}

// BuildImage builds a provider's image with the engine's CLI, and pushes or loads it.
func (s *Session) BuildImage(ctx context.Context, name, ref string) error {
	provider, err := s.Provider(name)
	if err != nil {
		return err
	}
	return (&pod.Runner{Plan: s.Plan, Provider: provider, Log: s.Log, Connect: s.Connect, Image: ref}).BuildImage(ctx)
}

// EnsureImage is BuildImage for Tilt. It names the image by its content, in a registry that may be "", does only what is
// missing, and writes the name into a file.
func (s *Session) EnsureImage(ctx context.Context, name, registry, nameFile string) error {
	provider, err := s.builtProvider(name)
	if err != nil {
		return err
	}

	// The binary must not change between its digest and its copy into the image.
	unlock, err := files.Lock(ctx, s.dir().BuildLock(name), "the build of "+name)
	if err != nil {
		return err
	}
	defer unlock()
	image, err := (&pod.Runner{Plan: s.Plan, Provider: provider, Log: s.Log, Connect: s.Connect}).EnsureImage(ctx, registry)
	if err != nil {
		return err
	}
	return files.Write(nameFile, []byte(image), files.Public)
}
