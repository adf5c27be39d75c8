package host

import (
	"context"
	"time"

	"github.com/tilt-prepare/tilt-prepare/internal/credentials"
	"github.com/tilt-prepare/tilt-prepare/internal/deploy"
	"github.com/tilt-prepare/tilt-prepare/internal/host/endpoint"
	"github.com/tilt-prepare/tilt-prepare/internal/host/podenv"
	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest/workload"
	"github.com/tilt-prepare/tilt-prepare/internal/supervisor"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
)

// launch is one start of the controller.
type launch struct {
	target target
	pod    *podenv.Pod
	config supervisor.Config
	// objects are those that the cluster had been given before the controller got its token.
	objects []manifest.Instance
}

// prepareLaunch applies what the binary needs, and returns how to start it. An earlier process may still run.
func (r *Runner) prepareLaunch(
	ctx context.Context, client *kube.Client, occasion endpoint.Occasion, objects []*manifest.Object,
) (*launch, error) {
	t, err := r.resolve(ctx, client, occasion)
	if err != nil {
		return nil, err
	}
	if err := r.applyIfStale(ctx, client, t); err != nil {
		return nil, err
	}
	applied, err := deploy.ReadInstances(ctx, client, deploy.ProviderRecord(r.Provider.Name))
	if err != nil {
		return nil, err
	}

	name, e := r.Provider.Name, t.endpoint
	credentials.AddObjects(r.Secrets, objects)
	certificate, key, err := t.ca.Issue(time.Now(), e.Address(), "localhost", "127.0.0.1")
	if err != nil {
		return nil, err
	}

	dir, err := r.loop().WithoutColon(r.dir().State(name))
	if err != nil {
		return nil, err
	}
	pod := &podenv.Pod{
		Client: client, Controller: r.Provider.Controller, Container: e.Container,
		Root: r.root(), Dir: dir, Address: e.Address(), Secrets: r.Secrets, Log: r.Log,
		Certificate:        podenv.Volume{"tls.crt": certificate, "tls.key": key, "ca.crt": t.ca.PEM()},
		CertificateSecrets: workload.CertificateSecrets(objects),
	}
	config := supervisor.Config{Binary: r.dir().HostBinary(name), Dir: r.root(), Check: e.Check(certificate)}
	config.Webhooks = supervisor.Webhooks{Paths: r.Provider.Controller.WebhookPaths, Port: e.WebhookPort}
	config.Args, config.Env, err = pod.Prepare(ctx, e.Help())
	if err != nil {
		return nil, err
	}

	config.Args, err = e.WithFlags(config.Args, r.certDir())
	if err != nil {
		return nil, err
	}
	if debug := r.Provider.Debug; debug.Port != 0 {
		config.Delve = &supervisor.Delve{Path: r.delvePath(), Port: debug.Port, Continue: debug.Continue}
	}
	return &launch{t, pod, config, applied}, nil
}

// writeFiles writes the files of a launch, while no process runs.
func (r *Runner) writeFiles(l *launch) error {
	if err := l.pod.WriteFiles(); err != nil {
		return err
	}
	// `explain` shows the arguments of the last start.
	return files.WriteJSON(r.dir().HostArguments(r.Provider.Name), r.Secrets.HideArgs(l.config.Args), files.Private)
}
