//go:build pod

package pod

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/test/internal/harness"
)

// logPodman puts a script in front of podman, and returns how often it has been called with a subcommand.
func logPodman(p *harness.Project) (count func(subcommand string) int) {
	podman, err := exec.LookPath("podman")
	fixture.Check(p.T, err)
	dir := p.T.TempDir()
	fixture.Write(p.T, dir+"/calls", "")
	fixture.Check(p.T, os.WriteFile(dir+"/podman", []byte("#!/bin/sh\necho \"<$1>\" >>"+dir+"/calls\nexec "+podman+" \"$@\"\n"), 0o755))
	p.Env = append(p.Env, "PATH="+dir+":"+p.Getenv("PATH"))
	return func(subcommand string) int { return strings.Count(fixture.Read(p.T, dir+"/calls"), "<"+subcommand+">") }
}

func TestASecondUpWithNothingChangedDoesNothing(t *testing.T) {
	p := tinyProject(t, "podman")
	p.Write(moreFile, `package main
import ("fmt"; "os"; "os/user"; "time")
func init() {
	own, userErr := user.LookupId(fmt.Sprint(os.Getuid()))
	_, zoneErr := time.LoadLocation("Europe/Berlin")
	fmt.Println("the image gives", own.Username, userErr, zoneErr, os.WriteFile(os.Getenv("HOME")+"/file", nil, 0o600))
}`)
	count := logPodman(p)
	up := func(wantImages int) (pod string) {
		t.Helper()
		tilt := p.Up()
		tilt.AwaitGreen()
		tilt.Stop()
		fixture.Equal(t, []int{count("build"), count("push"), count("save")}, []int{wantImages, wantImages, 0})
		return p.Get("pods "+namespace, "{.items[*].metadata.uid}")
	}

	t.Log("The controller has a user, a home and time zones")
	first := up(1)
	fixture.Contains(t, podLog(p), "the image gives nonroot <nil> <nil> <nil>")

	t.Log("The second start builds and sends no image, and keeps the pod")
	fixture.Equal(t, up(1), first)

	t.Log("A change gives one new image, in place of the old")
	p.Replace(mainFile, `"first"`, `"second"`)
	fixture.Lacks(t, up(2), first)
	fixture.Equal(t, strings.Count(p.Run("podman", "images", "--format={{.Tag}}"), "tilt-"), 1)
}

func TestTheKubeconfigOfAClusterInAPodLeadsThere(t *testing.T) {
	p := tinyProject(t, "podman")
	p.Up().AwaitGreen()
	fixture.Check(t, p.Apply(fixture.CRD("Cluster", "cluster.x-k8s.io", "v1beta2")))
	fixture.Eventually(t, "a Cluster is accepted", func() bool {
		return p.Apply("{apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, metadata: {name: inside}}") == nil
	})

	// The controller's health port stands in for the in-memory backend's API server.
	server := "http://" + p.Get("pods "+namespace, "{.items[0].status.podIP}") + ":9440"
	p.Run("kubectl", "create", "secret", "generic", "inside-kubeconfig", "--from-literal=value="+fixture.Kubeconfig("inside", server))
	for range 2 {
		path := strings.TrimSpace(p.Exits(0, "tilt-prepare", "kubeconfig", "inside"))
		fixture.Contains(t, fixture.Read(t, path), "server: http://127.0.0.1:9440")
		fixture.Equal(t, p.Run("kubectl", "--kubeconfig="+path, "get", "--raw=/word"), "first")
	}
}
