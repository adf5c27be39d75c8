package host

import (
	"cmp"
	"context"
	"fmt"

	"github.com/pkg/errors"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
)

// tokenSeconds outlasts a laptop's sleep, during which nothing renews the token.
const tokenSeconds = 30 * 24 * 60 * 60

func (e *endpoint) serviceAccount() string {
	return cmp.Or(e.controller.Pod.Spec.ServiceAccountName, e.controller.Pod.Spec.DeprecatedServiceAccount, "default")
}

func (e *endpoint) tokenFile() string { return e.dir().State(e.Provider.Name, "token") }

// renewToken writes a new token of the controller's service account, which client-go picks up by itself.
func (e *endpoint) renewToken(ctx context.Context, client *kube.Client) error {
	var request struct {
		Spec struct {
			ExpirationSeconds int `json:"expirationSeconds"`
		} `json:"spec"`
		Status struct {
			Token string `json:"token,omitempty"`
		} `json:"status"`
	}
	request.Spec.ExpirationSeconds = tokenSeconds
	path := fmt.Sprintf("/api/v1/namespaces/%s/serviceaccounts/%s/token", e.Provider.Controller.Namespace, e.serviceAccount())
	err := client.Retry(ctx, func() error {
		err := client.Post(ctx, path, request, &request)
		// A new namespace gets its default account a moment later.
		if apierrors.IsNotFound(err) {
			return kube.Waiting("%v", err)
		}
		return err
	})
	if err != nil {
		return errors.Wrapf(err, "getting a token for the service account %s", e.serviceAccount())
	}
	return files.Write(e.tokenFile(), []byte(request.Status.Token), files.Private)
}

// writeKubeconfig gives the controller its own rights rather than the user's, so that a gap in its RBAC shows here too.
func (e *endpoint) writeKubeconfig(ctx context.Context, client *kube.Client) (string, error) {
	if err := e.renewToken(ctx, client); err != nil {
		return "", err
	}
	const name = "controller"
	data, err := clientcmd.Write(clientcmdapi.Config{
		CurrentContext: name,
		Clusters:       map[string]*clientcmdapi.Cluster{name: client.Cluster},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {TokenFile: e.tokenFile()}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name, Namespace: e.Provider.Controller.Namespace}},
	})
	if err != nil {
		return "", err
	}
	path := e.dir().State(e.Provider.Name, "kubeconfig")
	return path, files.Write(path, data, files.Private)
}
