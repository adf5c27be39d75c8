package podenv

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest/workload"
	"github.com/tilt-prepare/tilt-prepare/internal/supervisor"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/redact"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fakeapi"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// mounting returns a pod that mounts a Secret with the keys user and token: whole at /login, and one key at /token.
func mounting(t *testing.T) (*Pod, *fakeapi.Server) {
	api := fakeapi.Start(t)
	api.Create(`{apiVersion: v1, kind: Namespace, metadata: {name: a}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: default, namespace: a}}
---
{apiVersion: v1, kind: Secret, metadata: {name: login, namespace: a}, data: {user: b25l, token: b25l}}`)
	containers, err := workload.All(fakeapi.Objects(t, `{apiVersion: apps/v1, kind: Deployment, metadata: {name: a}, spec: {template: {spec: {
  volumes: [{name: login, secret: {secretName: login}}],
  containers: [{name: a, args: [--given, own], volumeMounts: [{name: login, mountPath: /login}, {name: login, mountPath: /token, subPath: token}]}]}}}}`))
	fixture.Check(t, err)

	return &Pod{
		Client: api.Client(), Controller: &plan.Controller{Namespace: "a"}, Container: containers[0],
		Root: t.TempDir(), Dir: t.TempDir(), Secrets: &redact.Secrets{}, Log: &api.Log,
	}, api
}

func TestAFlagsDefaultDoesNotReachPastThePod(t *testing.T) {
	fixture.Program(t, "manager", `cat <<EOF
  -user-file string
    	where the user is (default "/login/user")
  -given string
    	(default "/login/token")
  -absent string
    	(default "/login/absent")
  -v, --verbose
      --elsewhere string   not in a volume (default "/etc/hosts")
      --kubeconfig string  the cluster
      --target string      another name (default "$HOME/.kube/config")
EOF`)
	pod, _ := mounting(t)
	args, _, err := pod.Prepare(fakeapi.Patience(t), supervisor.ReadHelp(t.Context(), "manager", nil, t.TempDir(), os.Environ()))
	fixture.Check(t, err)

	got := strings.NewReplacer(pod.Root, "ROOT", pod.Dir, "DIR").Replace(strings.Join(args, " "))
	fixture.Equal(t, got, "--given own --user-file=ROOT/login/user --kubeconfig=DIR/kubeconfig --target=DIR/kubeconfig")
}

func TestVolumesFollowTheirSecret(t *testing.T) {
	pod, api := mounting(t)
	ctx := fakeapi.Patience(t)
	_, _, err := pod.Prepare(ctx, supervisor.Help{})
	fixture.Check(t, err)
	fixture.Check(t, pod.WriteFiles())
	fixture.Check(t, pod.RenewVolumes(ctx))
	fixture.Equal(t, api.Log.String(), "")

	api.Edit("Secret a/login", func(o *manifest.Object) { o.Set(map[string][]byte{"token": []byte("hunter2-hunter2")}, "data") })
	fixture.Check(t, pod.RenewVolumes(ctx))
	fixture.Equal(t, fixture.Read(t, filepath.Join(pod.Root, "login/token")), "hunter2-hunter2")
	fixture.Equal(t, pod.Secrets.Hide("hunter2-hunter2"), redact.Mask)
	_, err = os.Stat(filepath.Join(pod.Root, "login/user"))
	fixture.Fails(t, err, "no such file")
	fixture.Contains(t, api.Log.String(), "The volume login has changed")

	t.Log("As in a pod, a subPath does not follow, and a deleted Secret leaves its files")
	api.Remove("Secret a/login")
	fixture.Check(t, pod.RenewVolumes(ctx))
	fixture.Equal(t, fixture.Read(t, filepath.Join(pod.Root, "token")), "one")
	fixture.Equal(t, fixture.Read(t, filepath.Join(pod.Root, "login/token")), "hunter2-hunter2")
}
