package embedded

import (
	"cmp"
	"context"
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/tilt-prepare/tilt-prepare/internal/cluster"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
)

// The files of the cluster's credentials.
const (
	servingCertFile = "serving.crt"
	servingKeyFile  = "serving.key"
	signingKeyFile  = "service-accounts.key"
	tokensFile      = "tokens.csv"
)

// writeFiles makes the cluster's folder ready for a start. The CA, the user's token and the key that signs service
// accounts' tokens are kept, so that a kubeconfig from before still works.
func (c *Cluster) writeFiles(ctx context.Context, current state) error {
	if err := os.MkdirAll(c.Dir, 0o700); err != nil {
		return err
	}
	if err := os.Chmod(c.Dir, 0o700); err != nil {
		return err
	}

	ca, err := cluster.LoadCA(ctx, c.path("ca.pem"), time.Now())
	if err != nil {
		return err
	}
	certificate, key, err := ca.Issue(time.Now(), append([]string{"127.0.0.1", "localhost"}, c.Hosts...)...)
	if err != nil {
		return err
	}

	// The key and the token are made at the first start. The key is taken from a certificate that nobody uses.
	signingKey, _ := os.ReadFile(c.path(signingKeyFile))
	if len(signingKey) == 0 {
		_, signingKey, err = ca.Issue(time.Now(), "service-accounts")
		if err != nil {
			return err
		}
	}
	tokens := files.ReadOrEmpty(c.path(tokensFile))
	token, _, _ := strings.Cut(string(tokens), ",")
	token = cmp.Or(token, rand.Text())

	kubeconfig, err := clientcmd.Write(clientcmdapi.Config{
		CurrentContext: Context,
		Clusters:       map[string]*clientcmdapi.Cluster{Context: {Server: current.server(), CertificateAuthorityData: ca.PEM()}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{Context: {Token: token}},
		Contexts:       map[string]*clientcmdapi.Context{Context: {Cluster: Context, AuthInfo: Context}},
	})
	if err != nil {
		return err
	}
	for name, data := range map[string][]byte{
		servingCertFile: certificate, servingKeyFile: key, signingKeyFile: signingKey,
		tokensFile: []byte(token + ",admin,admin,system:masters\n"), filepath.Base(c.Kubeconfig()): kubeconfig,
		auditPolicyFile: []byte(auditPolicy),
	} {
		if err := files.Write(c.path(name), data, files.Private); err != nil {
			return err
		}
	}
	return files.WriteJSON(c.path(stateFile), current, files.Private)
}
