package host

import (
	"errors"
	"fmt"
	"io"
	"testing"
	"time"

	"github.com/tilt-prepare/tilt-prepare/internal/deploy"
	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

func TestWhichLinesAskForACRD(t *testing.T) {
	for line, want := range map[string][]deploy.NeededCRD{
		`err="no matches for kind \"Rack\" in version \"hall.example.org/v1alpha1\""`: {{Group: "hall.example.org", Version: "v1alpha1", Kind: "Rack"}},
		`no matches for kind "Rack" in group "hall.example.org"`:                      {{Group: "hall.example.org", Kind: "Rack"}},
		`unable to retrieve the complete list of server APIs: hall.example.org/v2: no matches for hall.example.org/v2, Resource=`: {
			{Group: "hall.example.org", Version: "v2"}},
		`waiting: server does not support API version \"hall.example.org/v1\"`: {{Group: "hall.example.org", Version: "v1"}},

		// A group of its roles counts in any words, but not as a part of another name.
		`install yard.example.org first`:     {{Group: "yard.example.org"}},
		`yard.example.org/v1 is missing`:     {{Group: "yard.example.org"}},
		`the label yard.example.org/owner`:   nil,
		`back.yard.example.org is missing`:   nil,
		`hall.example.org is in no role yet`: nil,
	} {
		log := newControllerLog(io.Discard)
		log.listenFor([]string{"yard.example.org"})
		for _, piece := range []string{line[:9], line[9:] + "\n", line + "\n"} {
			fmt.Fprint(log, piece)
		}

		var asked []deploy.NeededCRD
		log.answerLacks(func(need deploy.NeededCRD) error {
			asked = append(asked, need)
			return nil
		})
		fixture.Equal(t, asked, want)
		fixture.Equal(t, len(log.asked), len(want))
		fixture.Equal(t, len(log.hasProblem), len(want))
	}
}

func TestAControllerThatKeepsAskingIsNotReady(t *testing.T) {
	const asks = `no matches for kind "Rack" in version "hall.example.org/v1"` + "\n"
	log := newControllerLog(io.Discard)
	is := func(after time.Duration, want loop.State, parts ...string) {
		t.Helper()
		state, message := log.waitsFor(time.Now().Add(after))
		fixture.Equal(t, state, want)
		fixture.Contains(t, message, parts...)
	}
	cannotSupply := func() int {
		return len(log.answerLacks(func(deploy.NeededCRD) error { return errors.New("it is nowhere") }))
	}

	t.Log("It is pending while the CRD is looked for, however long that takes")
	fmt.Fprint(log, asks)
	is(time.Hour, loop.Starting, "Rack in hall.example.org")
	fixture.Equal(t, cannotSupply(), 1)
	is(0, loop.Starting)

	t.Log("It has failed once it asks again, until it stops")
	log.lacks[0].first = time.Now().Add(-10 * time.Second)
	fmt.Fprint(log, asks)
	fixture.Equal(t, cannotSupply(), 0)
	is(0, loop.Failed, "Rack in hall.example.org", "it is nowhere", "kubectl")
	is(time.Minute, "")

	t.Log("One that has done without does not hold up the next save")
	log.forget()
	fmt.Fprint(log, asks)
	cannotSupply()
	is(0, loop.Starting)
	is(time.Minute, "")
	log.forget()
	fmt.Fprint(log, asks)
	is(0, "")

	t.Log("The error of one object's reconcile is not the controller's")
	log = newControllerLog(io.Discard)
	fmt.Fprint(log, `"Reconciler error" `+asks, `reconcileID="1" `+asks)
	fixture.Equal(t, cannotSupply(), 1)
	is(0, "")
}

func TestAControllerWhoseWatchIsDeniedIsNotReady(t *testing.T) {
	const denied = `User \"system:serviceaccount:a:manager\" cannot list resource \"secrets\" in API group \"\" in the namespace \"b\""` + "\n"
	log := newControllerLog(io.Discard)
	review := func(isDenied bool, want loop.State) (warnings int, isLifted bool) {
		t.Helper()
		certain, isLifted := log.reviewDenials(func(d denial) (bool, error) {
			fixture.Equal(t, d, denial{User: "system:serviceaccount:a:manager", Verb: "list", Resource: "secrets", Namespace: "b"})
			return isDenied, nil
		})
		state, _ := log.waitsFor(time.Now())
		fixture.Equal(t, state, want)
		return len(certain), isLifted
	}

	t.Log("A request that is no watch does not count")
	fmt.Fprint(log, `"Reconciler error" err="secrets is forbidden: `+denied)
	review(true, "")

	t.Log("Nor does a role that is a moment late")
	fmt.Fprint(log, `err="failed to list *v1.Secret: secrets is forbidden: `+denied)
	review(true, loop.Starting)
	_, isLifted := review(false, "")
	fixture.Equal(t, isLifted, false)

	fmt.Fprint(log, `err="failed to list *v1.Secret: secrets is forbidden: `+denied)
	review(true, loop.Starting)
	for _, want := range []int{1, 0} {
		warnings, _ := review(true, loop.Failed)
		fixture.Equal(t, warnings, want)
	}
	fixture.Contains(t, log.unmet()[0].Error(), "may not list secrets,", `+kubebuilder:rbac:groups="",resources=secrets,verbs=get;list;watch`)
	_, isLifted = review(false, "")
	fixture.Equal(t, isLifted, true)
}

func TestLastWordsLeaveOutTheStack(t *testing.T) {
	log := newControllerLog(io.Discard)
	fmt.Fprint(log, "one\ntwo\nthree\nerr=<\n\tthe cause\npanic: no key\n\ngoroutine 1 [running]:\n")
	for range 20 {
		fmt.Fprint(log, "main.load(0x1)\n\t/src/main.go:12 +0x1d\nmain.main\n\t/src/main.go:7\n")
	}

	lines, _ := log.lastWords()
	fixture.Equal(t, lines, []string{"three", "err=<", "\tthe cause", "panic: no key"})
}
