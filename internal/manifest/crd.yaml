apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: providers.clusterctl.cluster.x-k8s.io
spec:
  group: clusterctl.cluster.x-k8s.io
  scope: Namespaced
  names: {kind: Provider, plural: providers, categories: [cluster-api]}
  versions:
  - name: v1alpha3
    served: true
    storage: true
    additionalPrinterColumns:
    - {name: Type, type: string, jsonPath: .type}
    - {name: Provider, type: string, jsonPath: .providerName}
    - {name: Version, type: string, jsonPath: .version}
    schema:
      openAPIV3Schema:
        type: object
        description: One installed provider, as clusterctl records it.
        properties:
          providerName: {type: string}
          type: {type: string}
          version: {type: string}
          watchedNamespace: {type: string}
