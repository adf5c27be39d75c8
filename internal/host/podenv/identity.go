package podenv

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/pkg/errors"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
)

// tokenSeconds outlasts a laptop's sleep, during which nothing renews the token.
const tokenSeconds = 30 * 24 * 60 * 60

func (p *Pod) tokenFile() string { return filepath.Join(p.Dir, "token") }

func (p *Pod) kubeconfigFile() string { return filepath.Join(p.Dir, "kubeconfig") }

// RenewToken writes a new token of the controller's service account, which client-go picks up by itself.
func (p *Pod) RenewToken(ctx context.Context) error {
	if err := p.requestToken(ctx); err != nil {
		return err
	}
	return p.writeToken()
}

func (p *Pod) writeToken() error { return files.Write(p.tokenFile(), []byte(p.token), files.Private) }

func (p *Pod) requestToken(ctx context.Context) error {
	var request struct {
		Spec struct {
			ExpirationSeconds int `json:"expirationSeconds"`
		} `json:"spec"`
		Status struct {
			Token string `json:"token,omitempty"`
		} `json:"status"`
	}
	request.Spec.ExpirationSeconds = tokenSeconds

	path := fmt.Sprintf("/api/v1/namespaces/%s/serviceaccounts/%s/token", p.Controller.Namespace, p.Container.ServiceAccount())
	err := p.Client.Retry(ctx, func() error {
		err := p.Client.Post(ctx, path, request, &request)
		// A new namespace gets its default account a moment later.
		if apierrors.IsNotFound(err) {
			return kube.Waiting("%v", err)
		}
		return err
	})
	if err != nil {
		return errors.Wrapf(err, "getting a token for the service account %s", p.Container.ServiceAccount())
	}
	p.token = request.Status.Token
	return nil
}

// writeKubeconfig gives the controller its own rights rather than the user's, so that a gap in its RBAC shows here too.
func (p *Pod) writeKubeconfig() error {
	if err := p.writeToken(); err != nil {
		return err
	}

	const name = "controller"
	data, err := clientcmd.Write(clientcmdapi.Config{
		CurrentContext: name,
		Clusters:       map[string]*clientcmdapi.Cluster{name: p.Client.Cluster},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {TokenFile: p.tokenFile()}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name, Namespace: p.Controller.Namespace}},
	})
	if err != nil {
		return err
	}
	return files.Write(p.kubeconfigFile(), data, files.Private)
}
