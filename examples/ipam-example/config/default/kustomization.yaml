namespace: ipam-example-system
labels:
- includeSelectors: true
  pairs:
    cluster.x-k8s.io/provider: ipam-example
resources:
- ../crd
- manager.yaml
- rbac.yaml
- webhook.yaml
