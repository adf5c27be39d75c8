package provider_test

import (
	"fmt"
	"log"

	"github.com/tilt-prepare/tilt-prepare/provider"
)

func ExampleClassify() {
	class := provider.Classify(provider.Evidence{Name: "kubevirt", Label: "kubevirt", CRDGroups: []string{"infrastructure.cluster.x-k8s.io"}})
	fmt.Println(class.Type, class.Rule, class.ClusterctlLabel)
	// Output: InfrastructureProvider crds infrastructure-kubevirt
}

func ExampleLoad() {
	file, err := provider.Load("../examples/ipam-example/tilt-provider.yaml")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(file.Entries[0].Name, file.Entries[0].Config.Generate.Paths)
	// Output: ipam-example [api]
}
