package pod

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/tilt-prepare/tilt-prepare/internal/manifest/workload"
	"github.com/tilt-prepare/tilt-prepare/internal/supervisor"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fakeapi"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

const rolloutObjects = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: a, namespace: default}
spec: {template: {metadata: {labels: {app: a}}, spec: {containers: [{name: manager, image: new}]}}}
---
apiVersion: v1
kind: Pod
metadata: {name: a-old, namespace: default, labels: {app: a}}
spec: {containers: [{name: manager, image: old}]}
---
apiVersion: v1
kind: Pod
metadata: {name: b-new, namespace: default, uid: new, labels: {app: a}}
spec: {containers: [{name: manager, image: new}]}
status: {conditions: [{type: Ready, status: "True"}]}
`

// fakeSupervisor answers the commands of a rollout, and records all but those for its status.
type fakeSupervisor struct {
	status   supervisor.Status
	commands []string
}

func (f *fakeSupervisor) exec(_ context.Context, _, pod, _ string, args []string,
	stdin io.Reader) (_ []byte, err error) {
	if args[1] != "status" {
		f.commands = append(f.commands, pod+" "+args[1])
	}
	if stdin != nil {
		f.status.Binary, err = supervisor.BinaryID(stdin)
	}
	output, jsonErr := json.Marshal(f.status)
	return output, errors.Join(err, jsonErr)
}

func testRollout(t *testing.T, server *fakeapi.Server, inPod *fakeSupervisor) *rollout {
	server.Create(rolloutObjects)
	containers, err := workload.All(fakeapi.Objects(t, rolloutObjects))
	fixture.Check(t, err)
	binary := filepath.Join(t.TempDir(), "manager")
	fixture.Write(t, binary, "current")
	return &rollout{client: server.Client(), controller: containers[0], binary: binary, exec: inPod.exec}
}

func TestAReadyPodIsNotEnoughWithoutTheCurrentBinary(t *testing.T) {
	for has, want := range map[string]string{"current": "b-new start", "undone": "b-new load"} {
		id, err := supervisor.BinaryID(strings.NewReader(has))
		fixture.Check(t, err)
		inPod := &fakeSupervisor{status: supervisor.Status{Binary: id}}
		fixture.Check(t, testRollout(t, fakeapi.Start(t), inPod).wait(fakeapi.Patience(t)))
		fixture.Equal(t, inPod.commands, []string{want})
	}
}

func TestACrashLoopFailsWithTheLog(t *testing.T) {
	server := fakeapi.Start(t)
	server.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		isLog := strings.HasSuffix(r.URL.Path, "/b-new/log")
		if isLog {
			fmt.Fprintln(w, "panic: oops")
		}
		return isLog
	})
	inPod := &fakeSupervisor{status: supervisor.Status{CrashLoop: true, Problem: "exit status 2"}}
	fixture.Fails(t, testRollout(t, server, inPod).wait(fakeapi.Patience(t)), "keeps crashing", "exit status 2")
	fixture.Contains(t, server.Log.String(), "| panic: oops")
}

func TestAContainerThatKeepsEndingFailsTheApply(t *testing.T) {
	r := testRollout(t, fakeapi.Start(t), &fakeSupervisor{})
	for restarts, want := range map[int32]bool{2: false, 3: true} {
		waiting := corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}}
		containers := []corev1.ContainerStatus{{Name: "manager", State: waiting, RestartCount: restarts}}

		crashing, err := r.check(t.Context(), &corev1.Pod{Status: corev1.PodStatus{ContainerStatuses: containers}})
		fixture.Fails(t, err, "CrashLoopBackOff")
		fixture.Equal(t, crashing, want)
	}
}
