package embedded

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"regexp"

	"golang.org/x/mod/semver"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/command"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
)

// minors are the minor versions of the two programs that decide the form of the data, such as v3.6 and v1.36.
type minors struct {
	Etcd       string `json:"etcd,omitempty"`
	Kubernetes string `json:"kubernetes,omitempty"`
}

// ownMinors are those of both the download and the build, so that a cluster can move between the two.
var ownMinors = minors{Etcd: "v3.6", Kubernetes: "v1.36"}

// askVersion returns the version of etcd or of the API server, or "" if the program does not tell.
func askVersion(ctx context.Context, program string) string {
	defer files.MentionWait(ctx, func() string { return program + " to tell its version" }).Stop()
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()

	// Starting it reports a program that does not run.
	output, _ := command.Command{Args: []string{program, "--version"}, Env: []string{etcdOnAnyArch}}.Output(ctx)
	if found := regexp.MustCompile(`(?m)^(?:etcd Version: |Kubernetes v)(\S+)`).FindStringSubmatch(output); found != nil {
		return "v" + found[1]
	}
	return ""
}

// loggedMinors returns the versions with which the programs' last logs begin. The first releases did not store those
// of installed programs.
func (c *Cluster) loggedMinors() minors {
	find := func(name, before string) string {
		log, err := os.Open(c.process(name).logFile())
		if err != nil {
			return ""
		}
		defer log.Close()

		head, _ := io.ReadAll(io.LimitReader(log, files.MiB))
		if found := regexp.MustCompile(before + `(\d+\.\d+)\.`).FindSubmatch(head); found != nil {
			return "v" + string(found[1])
		}
		return ""
	}
	return minors{Etcd: find(etcd, `"etcd-version":"`), Kubernetes: find(apiServer, `\] Version: v`)}
}

// checkVersions returns the versions that will run, given the installed programs. It refuses one that is older than
// the data, which it might not read, or might write back without the newer fields.
func checkVersions(ctx context.Context, installed map[string]string, data minors) (minors, error) {
	next := ownMinors
	for _, each := range []struct {
		name, data string
		next       *string
	}{{etcd, data.Etcd, &next.Etcd}, {apiServer, data.Kubernetes, &next.Kubernetes}} {
		program := "the one that tilt-prepare brings"
		if path := installed[each.name]; path != "" {
			program, *each.next = path, semver.MajorMinor(askVersion(ctx, path))
		}
		if ctx.Err() != nil {
			return data, context.Cause(ctx)
		}

		if semver.Compare(*each.next, each.data) < 0 {
			return data, &finding.Finding{
				Message: fmt.Sprintf("the embedded cluster's data was written by %s %s, and the version of %s is %s",
					each.name, each.data, program, cmp.Or(*each.next, "unknown")),
				Cure: fmt.Sprintf("set %s to a folder with %s %s or later, or delete the cluster with "+
					"`tilt-prepare cluster down --force`", assetsVariable, each.name, each.data),
			}
		}
	}
	return next, nil
}
