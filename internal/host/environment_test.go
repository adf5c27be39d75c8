package host_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

// printsEnvironment is a controller that notes its variables, also when it is asked for its flags, and then ends.
const printsEnvironment = `
if [ "$1" = --help ]; then env >NOTES/help; exit; fi
env >NOTES/run
echo started >>"$HOME/starts"
exit 1`

func TestAControllerGetsOnlyAShortListOfTheShellsVariables(t *testing.T) {
	p := newScripted(t, printsEnvironment)
	for name, value := range map[string]string{
		"HCLOUD_TOKEN": "personal", "XDG_CONFIG_HOME": "/personal", "SSH_AUTH_SOCK": "/personal", "GOPRIVATE": "personal",
		"DOCKER_HOST": "unix:///personal", "HOME": filepath.Join(p.dir, "personal"),
		"TZ": "Asia/Tokyo", "no_proxy": "a.test", "GODEBUG": "a=1", "GOCOVERDIR": "cover", "SSL_CERT_DIR": "/one:two",
	} {
		t.Setenv(name, value)
	}
	t.Chdir(p.dir)
	fixture.Fails(t, p.runToEnd(), "exit status 1")

	fixture.Lacks(t, p.note("run")+p.note("help"), "personal")
	fixture.Contains(t, p.note("run"), "\nPATH="+os.Getenv("PATH")+"\n", "\nTZ=Asia/Tokyo\n", "\nno_proxy=a.test\n", "\nGODEBUG=a=1\n",
		"\nGOCOVERDIR="+p.dir+"/cover\n", "\nSSL_CERT_DIR=/one:"+p.dir+"/two\n")
	fixture.Lacks(t, p.note("help"), "GOCOVERDIR")

	t.Log("Its home lasts over a restart")
	fixture.Fails(t, p.runToEnd(), "exit status 1")
	fixture.Equal(t, fixture.Read(t, p.dir+"/.tiltbuild/state/a/home/starts"), "started\nstarted\n")
}

func TestPassEnvGivesAControllerMore(t *testing.T) {
	p := newScripted(t, printsEnvironment)
	p.setPod("volumes: [{name: engine, hostPath: {path: /var/run/docker.sock}}],",
		"env: [{name: OS_REGION, value: pod}, {name: REGION, value: pod}, {name: DOCKER_HOST, value: ''}]")
	p.setSettings("providers: {a: {pass_env: [HOME, OS_*, KUBE*, REGION, NOT_EXPORTED]}}")
	for name, value := range map[string]string{
		"HOME": p.notes, "OS_CLOUD": "mine", "OS_REGION": "shell", "REGION": "shell", "DOCKER_HOST": "unix:///mine",
		"KUBECONFIG": "/personal", "KUBERNETES_SERVICE_HOST": "personal", "HOMEBREW_TOKEN": "personal",
	} {
		t.Setenv(name, value)
	}
	fixture.Fails(t, p.runToEnd(), "exit status 1")

	fixture.Contains(t, p.note("run"), "\nHOME="+p.notes+"\n", "\nOS_CLOUD=mine\n", "\nOS_REGION=pod\n", "\nREGION=pod\n",
		"\nDOCKER_HOST=unix:///mine\n")
	fixture.Lacks(t, p.note("run")+p.note("help"), "personal")
	fixture.Contains(t, p.api.Log.String(), "pass_env lists NOT_EXPORTED, which is not set", "pass_env lists REGION, but")
}

func TestAProviderFileCannotAskForTheShellsVariables(t *testing.T) {
	p := newScripted(t, printsEnvironment)
	fixture.Write(t, p.dir+"/a/tilt-provider.yaml", "name: a\nconfig:\n  image: example.com/a\n  pass_env: [HCLOUD_TOKEN]")
	t.Setenv("HCLOUD_TOKEN", "personal")
	fixture.Fails(t, p.runToEnd(), "exit status 1")

	fixture.Lacks(t, p.note("run"), "personal")
	fixture.Contains(t, fmt.Sprint(p.session().Plan.Findings), "tilt-provider.yaml:4: pass_env is ignored in a provider file")
}

func TestAControllerThatEndsForWantOfCredentialsIsToldOfPassEnv(t *testing.T) {
	t.Setenv("LINODE_KEY", "personal")
	for script, want := range map[string]string{
		`echo "LINODE_KEY must be given"`:                "add LINODE_KEY to providers.a.pass_env",
		`echo "open $HOME/.oci/config: no such file"`:    "add HOME to providers.a.pass_env",
		`sleep 1; echo "NoCredentialProviders: no luck"`: "providers.a.pass_env",
		`echo "the cloud would not have me"`:             "providers.a.pass_env",
	} {
		p := newScripted(t, `[ "$1" = --help ] || { `+script+"; exit 1; }")
		err := p.runToEnd()
		fixture.Fails(t, err, want)
		fixture.Lacks(t, err.Error(), "personal")
	}
}
