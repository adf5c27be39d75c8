package deploy

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/build"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/command"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

const controllerGenMain, controllerGenVersion = "sigs.k8s.io/controller-tools/cmd/controller-gen", "v0.23.0"

// generate makes CRDs from the Go types of some packages. controller-gen also complains of types that are in no CRD,
// so its error comes along with what it did make.
func generate(ctx context.Context, provider *plan.Provider, packages []goPackage, log io.Writer) (all []found, _ error) {
	tool := build.Tool{Name: "controller-gen-" + controllerGenVersion, Platform: build.HostPlatform, Log: log, Steps: [][]string{
		{"go", "get", controllerGenMain + "@" + controllerGenVersion},
		{"go", "build", "-v", "-ldflags=-s -w", "-o", "program", controllerGenMain},
	}}
	if !tool.IsBuilt() {
		fmt.Fprintln(log, "Building controller-gen, to make CRDs from Go types. This may take minutes, once for all your projects.")
	}
	program, err := tool.Build(ctx)
	if err != nil {
		return nil, err
	}

	// Descriptions only make a CRD large.
	args := []string{program, "crd:maxDescLen=0,allowDangerousTypes=true,ignoreUnexportedFields=true", "output:stdout"}
	var names, inputs []string
	for _, each := range packages {
		args, names, inputs = append(args, "paths="+each.ImportPath), append(names, each.ImportPath), append(inputs, each.paths()...)
	}
	output, err := command.Command{Args: args, Dir: provider.Build.Main}.Bytes(ctx)

	place := "the Go types in " + strings.Join(names, ", ")
	for _, crd := range crdsIn(output, "") {
		all = append(all, found{crd, place, inputs})
	}
	if err != nil {
		complaint, _, _ := strings.Cut(err.Error(), "\n")
		return all, errors.Errorf("controller-gen cannot make it from %s: %s", place, strings.TrimPrefix(complaint, program))
	}
	return all, errors.Errorf("controller-gen does not find it among %s, which need a +groupName marker", place)
}
