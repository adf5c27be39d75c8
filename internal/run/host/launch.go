package host

import (
	"context"
	"time"

	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/model/credentials"
	"github.com/tilt-prepare/tilt-prepare/internal/model/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/model/workload"
	"github.com/tilt-prepare/tilt-prepare/internal/run/host/podenv"
	"github.com/tilt-prepare/tilt-prepare/internal/supervisor"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
)

// launch is one start of the controller.
type launch struct {
	target target
	pod    *podenv.Pod
	config supervisor.Config
}

// prepareLaunch writes the controller's files, and returns how to start it.
func (r *Runner) prepareLaunch(
	ctx context.Context, client *kube.Client, t target, objects []*manifest.Object,
) (*launch, error) {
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
	if config.Args, config.Env, err = pod.Prepare(ctx, e.Help()); err != nil {
		return nil, err
	}

	if config.Args, err = e.WithFlags(config.Args, r.certDir()); err != nil {
		return nil, err
	}
	if debug := r.Provider.Debug; debug.Port != 0 {
		config.Delve = &supervisor.Delve{Path: r.delvePath(), Port: debug.Port, Continue: debug.Continue}
	}

	// `explain` shows the arguments of the last start.
	err = files.WriteJSON(r.dir().HostArguments(name), r.Secrets.HideArgs(config.Args), files.Private)
	return &launch{t, pod, config}, err
}
