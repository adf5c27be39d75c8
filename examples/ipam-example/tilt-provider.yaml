name: ipam-example
config:
  image: ipam-example
  label: IPAM-example
  version: v0.1.0
  generate:
    command: go tool controller-gen object crd paths=./api/... output:crd:dir=config/crd
    paths: [api]
