# yaml-language-server: $schema=schemas/tilt-settings.schema.json
#
# This file runs as it is, on the two example providers. Copy it to tilt-settings.yaml to make it yours.
# docs/reference/settings.md describes each key; the ones in comments show a typical value.

provider_repos:
- examples/ipam-example
- examples/other-greeter
enable_providers: [ipam-example, other-greeter]
enable_core_provider: false

debug:
  ipam-example:
    port: 30001
    # continue: true
    # all_packages: false
    # profiler_port: 40001
    # metrics_port: 40002
    # race_detector: false

# management_cluster: embedded
# run: host
# host_address: 192.0.2.10
# providers:
#   other-greeter:
#     run: host
#     pass_env: [HOME, AWS_PROFILE]
# extra_args:
#   ipam-example: [--leader-elect=false]
# kustomize_substitutions:
#   GREETING: Welcome
# env_files: [.env]
# variables:
#   VERSION:
#     command: git describe --tags --always
#   SSH_KEY:
#     file: id_ed25519.pub
#     base64: true
#     required: false

# allowed_contexts: [my-dev-cluster]
# apply_timeout: 5m
# trigger_mode: manual

# default_registry: localhost:5000
# build_engine: podman
# base_image: debian:stable-slim
# preload_images: true

# capi_version: v1.14.2
# capi_url: https://mirror.example.com/cluster-api
# deploy_cert_manager: true
# cert_manager_version: v1.21.1
# cert_manager_url: https://mirror.example.com/cert-manager
# deploy_observability: [prometheus, grafana]
# additional_kustomizations:
#   monitors: hack/monitors

# template_dirs:
#   docker: [../cluster-api/test/infrastructure/docker/templates]
# kubernetes_version: v1.36.1
# control_plane_machine_count: 1
# worker_machine_count: 1
# templates:
#   development:
#     path: templates/flavors/development
#     variables:
#       WORKER_MACHINE_COUNT: 2
#     before: hack/create-identity.sh
#     after: kubectl apply -f hack/cni.yaml

# check:
#   ignore:
#   - check: pruned
#     object: status.legacyID

# exercise:
#   inventory: cloudctl servers list --format=id

# kind_cluster_name: capi-test
# kind:
#   config: hack/kind.yaml
#   node_image: kindest/node:v1.36.1
#   ip_family: dual
#   registry_port: 5010
#   docker_socket: true
#   extra_port_mappings:
#   - containerPort: 443
#     hostPort: 8443
#     listenAddress: 127.0.0.1
#     protocol: TCP
#   extra_mounts:
#   - hostPath: ~/images
#     containerPath: /images
#     readOnly: true
#     selinuxRelabel: false
#     propagation: None
