package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// pod is a pod on this node.
type pod struct {
	*corev1.Pod
	node    *node
	sandbox sandbox
	log     containerLog
	// running is the container, while there is one.
	running  atomic.Pointer[container]
	restarts int32
}

func (p *pod) dir() string { return filepath.Join(p.node.dir, string(p.UID)) }

// run starts the container again whenever it ends or cannot start, until the pod is deleted.
func (p *pod) run(ctx context.Context) {
	pods := p.node.client.Pods(p.Namespace)
	binding := &corev1.Binding{Target: corev1.ObjectReference{Name: nodeName}}
	binding.Name = p.Name
	err := pods.Bind(ctx, binding, metav1.CreateOptions{})
	if err == nil {
		p.sandbox, err = p.node.network.addSandbox()
	}
	if err != nil {
		log.Printf("%s is not run: %v", p.Name, err)
		return
	}
	for ctx.Err() == nil {
		reason, err := p.runContainer(ctx)
		if ctx.Err() == nil {
			p.warn(ctx, reason, err.Error())
			waiting := &corev1.ContainerStateWaiting{Reason: reason, Message: err.Error()}
			p.report(ctx, corev1.ContainerStatus{State: corev1.ContainerState{Waiting: waiting}})
			time.Sleep(time.Second)
		}
	}
	p.log.closed.Store(true)
	now := metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), Preconditions: &metav1.Preconditions{UID: &p.UID}}
	err = errors.Join(pods.Delete(context.Background(), p.Name, now), os.RemoveAll(p.dir()))
	log.Printf("%s has ended (errors: %v)", p.Name, err)
}

// runContainer returns why the container does not run, with the reason that a kubelet would give.
func (p *pod) runContainer(ctx context.Context) (reason string, err error) {
	if len(p.Spec.Containers)+len(p.Spec.InitContainers) != 1 {
		return "CreateContainerConfigError", errors.New("this node runs only pods with one container")
	}
	image, err := pull(p.Spec.Containers[0].Image, filepath.Join(p.dir(), "root"))
	if err != nil {
		return "ErrImagePull", err
	}
	spec, err := p.containerSpec(ctx, image)
	if err != nil {
		return "CreateContainerConfigError", err
	}
	c, err := startContainer(spec, p.sandbox, &p.log)
	if err != nil {
		return "RunContainerError", err
	}
	p.running.Store(c)
	defer p.running.Store(nil)
	p.probeUntilEnd(ctx, c)
	c.stop(syscall.SIGTERM, time.Duration(*p.Spec.TerminationGracePeriodSeconds)*time.Second)
	p.restarts++
	return "CrashLoopBackOff", fmt.Errorf("the container ended (%v)", c.cmd.ProcessState)
}

// probeUntilEnd reports the container's readiness, by its probe, until it ends or the pod is deleted.
func (p *pod) probeUntilEnd(ctx context.Context, c *container) {
	probe := p.Spec.Containers[0].ReadinessProbe
	status := corev1.ContainerStatus{
		ContainerID: fmt.Sprintf("containerd://%s-%d", p.UID, p.restarts),
		State:       corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.Now()}},
		Ready:       probe == nil,
	}
	p.report(ctx, status)
	var ticks <-chan time.Time
	if probe != nil {
		ticks = time.Tick(time.Duration(probe.PeriodSeconds) * time.Second)
	}
	for failures := int32(0); ; {
		select {
		case <-ctx.Done():
			return
		case <-c.ended:
			return
		case <-ticks:
		}
		err := c.probe(ctx, probe)
		if failures++; err == nil {
			failures = 0
		} else if failures == 1 {
			p.warn(ctx, "Unhealthy", "Readiness probe failed: "+err.Error())
		}
		if ready := err == nil || status.Ready && failures < probe.FailureThreshold; ready != status.Ready {
			status.Ready = ready
			p.report(ctx, status)
		}
	}
}

// report writes the pod's status.
func (p *pod) report(ctx context.Context, status corev1.ContainerStatus) {
	status.Name, status.Image, status.RestartCount = p.Spec.Containers[0].Name, p.Spec.Containers[0].Image, p.restarts
	phase, ready := corev1.PodPending, corev1.ConditionFalse
	if status.State.Running != nil || p.restarts > 0 {
		phase = corev1.PodRunning
	}
	if status.Ready {
		ready = corev1.ConditionTrue
	}
	update := &corev1.Pod{ObjectMeta: *p.ObjectMeta.DeepCopy(), Status: corev1.PodStatus{
		Phase: phase, PodIP: p.sandbox.address.String(), StartTime: &p.CreationTimestamp, QOSClass: p.Status.QOSClass,
		Conditions:        []corev1.PodCondition{{Type: corev1.PodReady, Status: ready, LastTransitionTime: metav1.Now()}},
		ContainerStatuses: []corev1.ContainerStatus{status},
	}}
	update.ResourceVersion = ""
	if _, err := p.node.client.Pods(p.Namespace).UpdateStatus(ctx, update, metav1.UpdateOptions{}); err != nil {
		log.Printf("the status of %s: %v", p.Name, err)
	}
}

// warn records an event about the pod.
func (p *pod) warn(ctx context.Context, reason, message string) {
	_, err := p.node.client.Events(p.Namespace).Create(ctx, &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{GenerateName: p.Name + "-"},
		InvolvedObject: corev1.ObjectReference{Kind: "Pod", Namespace: p.Namespace, Name: p.Name, UID: p.UID},
		Type:           corev1.EventTypeWarning, Reason: reason, Message: message, LastTimestamp: metav1.Now(),
	}, metav1.CreateOptions{})
	log.Printf("%s: %s (errors: %v)", p.Name, message, err)
}
